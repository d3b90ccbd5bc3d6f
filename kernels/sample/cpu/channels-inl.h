// Texels are read and written with their channels across a vector, which needs no gathers.
// Compiled once per Highway target.
#if defined(MIPGRAD_CPU_SAMPLE_CHANNELS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MIPGRAD_CPU_SAMPLE_CHANNELS_INL_H_
#undef MIPGRAD_CPU_SAMPLE_CHANNELS_INL_H_
#else
#define MIPGRAD_CPU_SAMPLE_CHANNELS_INL_H_
#endif

#include "common/cpu/channel_pieces-inl.h"
#include "sample/cpu/probes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {

/// The rows of a level that a thread may write to.
struct OwnRows {
  unsigned first, count;

  HWY_INLINE bool holds(int row) const { return row - first < count; }
};

/// Some channels of a batch's outputs, or of their gradients. T is the type of the texels.
template <class T>
class Colours {
 public:
  using Real = RealOf<T>;

  Colours(std::int64_t channels, bool adjacent) : channels_(channels), adjacent_(adjacent) {}

  /// Becomes each block of the channels in turn, and calls visit().
  template <class Visit>
  HWY_INLINE void for_each_block(const Visit& visit) {
    for (first_ = 0; first_ < channels_; first_ += kBlock) {
      count_ = static_cast<int>(std::min<std::int64_t>(kBlock, channels_ - first_));
      visit();
    }
  }

  HWY_INLINE void clear() { std::fill_n(values_, kLanes * (count_ + 1), Real(0)); }

  /// `all` is dense, (samples, channels).
  template <class Stored>
  HWY_NOINLINE void load(const Stored* all, const Batch& batch) {
    if (channels_ <= kMostPrefetched) batch.prefetch_later(all, channels_);
    for_pieces([&]<class Piece>(Piece, std::int64_t channel, Real* values) HWY_ATTR {
      const Stored* from = all + batch.first * channels_ + channel;
      for (int k = 0, count = batch.count; k < count; ++k, from += channels_) {
        Piece::hold(Piece::read(from), values, k);
      }
    });
  }

  HWY_NOINLINE void store(T* all, const Batch& batch) {
    for_pieces([&]<class Piece>(Piece, std::int64_t channel, Real* values) HWY_ATTR {
      const std::int64_t pitch = channels_;
      T* to = all + batch.first * pitch + channel;
      for (int k = 0, count = batch.count; k < count; ++k, to += pitch) {
        Piece::write(Piece::held(values, k), to);
      }
    });
  }

  template <int Width>
  HWY_NOINLINE void gather(const math::Level<const T>& whole, const Stencils<Width, Real>& at) {
    for_pieces([&]<class Piece>(Piece, std::int64_t channel, Real* values) HWY_ATTR {
      const math::Level<const T> level = whole.at(0, channel);
      for_each_lane(at.lanes, [&](int k) HWY_ATTR {
        const T* const first = level.texel(at.column[k], at.row[k]);
        auto sum = Piece::held(values, k);
        MIPGRAD_UNROLL_FULLY
        for (int t = 0; t < Width * Width; ++t) {
          sum = hn::MulAdd(Piece::all(at.weight[t][k]), Piece::read(texel<Width>(level, first, t)),
                           sum);
        }
        Piece::hold(sum, values, k);
      });
    });
  }

  template <int Width>
  HWY_NOINLINE void scatter(const math::Level<Real>& whole, const Stencils<Width, Real>& at,
                            const OwnRows rows) {
    for_pieces([&]<class Piece>(Piece, std::int64_t channel, Real* values) HWY_ATTR {
      const math::Level<Real> level = whole.at(0, channel);
      for_each_lane(at.lanes, [&](int k) HWY_ATTR {
        const int row = at.row[k];
        Real* const first = level.texel(at.column[k], row);
        const auto gradient = Piece::held(values, k);
        MIPGRAD_UNROLL_FULLY
        for (int t = 0; t < Width * Width; ++t) {
          if (!rows.holds(row + t / Width)) continue;
          Real* const sum = texel<Width>(level, first, t);
          Piece::write(hn::MulAdd(Piece::all(at.weight[t][k]), gradient, Piece::read(sum)), sum);
        }
      });
    });
  }

  /// Adds each texel's dot product with its sample's colour to dots[lane × Width² + texel].
  template <int Width>
  HWY_NOINLINE void dot(const math::Level<const T>& whole, const Stencils<Width, Real>& at,
                        Real* dots) {
    for_pieces([&]<class Piece>(Piece, std::int64_t channel, Real* values) HWY_ATTR {
      const math::Level<const T> level = whole.at(0, channel);
      for_each_lane(at.lanes, [&](int k) HWY_ATTR {
        const T* const first = level.texel(at.column[k], at.row[k]);
        const auto gradient = Piece::held(values, k);
        Piece::template add_sums<Width * Width>(dots + k * Width * Width, [&](int t) HWY_ATTR {
          return hn::Mul(gradient, Piece::read(texel<Width>(level, first, t)));
        });
      });
    });
  }

 private:
  static constexpr int kBlock = 64, kMostPrefetched = 16;

  template <int Width, class Texel>
  HWY_INLINE static Texel* texel(const math::Level<Texel>& level, Texel* first, int t) {
    return first + t / Width * level.row_stride + t % Width * level.texel_stride;
  }

  /// Calls body(Piece{}, its first channel, its values in all lanes).
  template <class Body>
  HWY_INLINE void for_pieces(const Body& body) {
    for_channel_pieces<Real>(count_, adjacent_, [&](auto piece, int channel) HWY_ATTR {
      body(piece, first_ + channel, values_ + channel * kLanes);
    });
  }

  alignas(64) Real values_[(kBlock + 1) * kLanes];  // Three channels take the room of four.
  std::int64_t channels_, first_ = 0;
  int count_ = 0;
  bool adjacent_;
};

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
