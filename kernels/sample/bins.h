// Sorting scattered samples, so that neighbours in the job are neighbours in the texture again.
//
// Random samples share no cache line, and vector lanes wait for the one with the most taps. So both
// devices sort them into bins: by level, by cell of that level, and by the number of taps.
#pragma once

#include "sample/sample.h"

namespace mipgrad::kernels {

class SampleBins {
 public:
  /// So many pairs of neighbours, spread over an image, decide whether it is sorted.
  static constexpr int kSurveyed = 512;

  /// Whether a job's samples can have enough taps to repay a sort.
  static bool suit(const SampleJob& job) {
    return job.jacobian != nullptr && job.options.max_anisotropy > 1 && job.levels[0].rank() == 4 &&
           job.levels[0].dtype != DType::float64;
  }

  struct Grain {
    float samples_per_cell;
    int classes_per_octave;  ///< Of the number of taps.
  };

  /// For sorts of `samples` at a time.
  SampleBins(const SampleJob& job, std::int64_t samples, Grain grain)
      : uv_(static_cast<const float*>(job.uv)),
        jacobian_(static_cast<const float*>(job.jacobian)),
        lod_bias_(static_cast<const float*>(job.lod_bias)),
        mask_(job.mask),
        scale_(static_cast<int>(job.levels[0].shape[2]), static_cast<int>(job.levels[0].shape[1]),
               job.levels.size()),
        options_(job.options),
        classes_per_octave_(grain.classes_per_octave) {
    constexpr float kTexelsPerCell = 16, kFewestCells = 16;
    const float most = math::sqrt(static_cast<float>(samples) / grain.samples_per_cell);
    for (int level = 0; level < kLevels; ++level) {
      const auto cells = [&](float texels) {
        const float wanted = texels / static_cast<float>(1 << level) / kTexelsPerCell;
        return static_cast<int>(math::max(math::min(wanted, most), kFewestCells));
      };
      grids_[level] = {count_, cells(scale_.width), cells(scale_.height)};
      count_ += grids_[level].columns * grids_[level].rows * kOctaves * classes_per_octave_;
    }
  }

  MIPGRAD_INLINE int count() const { return count_; }

  MIPGRAD_INLINE math::Lookup<float> lookup(std::int64_t sample) const {
    const float* const j = jacobian_ + 4 * sample;
    return {uv_[2 * sample],
            uv_[2 * sample + 1],
            {j[0], j[1], j[2], j[3]},
            lod_bias_ ? lod_bias_[sample] : 0};
  }

  /// Rows of cells run back and forth, so that any run of bins is one patch of the texture. So do
  /// the classes from cell to cell.
  MIPGRAD_INLINE int bin(std::int64_t sample) const {
    const math::Lookup<float> at = lookup(sample);
    const math::TapLine<float> taps = math::tap_line(at.jacobian, scale_, options_);
    const auto last = static_cast<float>(math::min(scale_.last_level, kLevels - 1));
    const Grid grid = grids_[static_cast<int>(math::clamp(taps.lod + at.lod_bias, 0.0F, last))];
    const int row = cell(at.v, grid.rows);
    const int place = row * grid.columns + mirrored(cell(at.u, grid.columns), grid.columns, row);
    // A float's bits rise about as its logarithm does.
    const int classes = kOctaves * classes_per_octave_;
    const int octaves = (math::bit_cast<int>(taps.span) - math::bit_cast<int>(1.0F) - 1) >> 15;
    const int by_taps = math::clamp(octaves * classes_per_octave_ >> 8, 0, classes - 1);
    return grid.first + place * classes + mirrored(by_taps, classes, place);
  }

  /// Of a sample that is wanted.
  struct Work {
    int probes;
    bool is_far_from_next;
    float texels;  ///< That its pixel covers, on the levels that it reads.
  };

  /// That of pair `index` in a survey of `samples`, from `first` on.
  MIPGRAD_INLINE Work survey(std::int64_t first, std::int64_t samples, int index) const {
    constexpr float kFarInWidths = 64;
    // The odd step keeps the survey off the ends of an image's rows.
    const std::int64_t sample = first + (((samples - 1) / kSurveyed - 1) | 1) * index;
    if (mask_ && (mask_[sample] == 0 || mask_[sample + 1] == 0)) return {};
    const math::Lookup<float> at = lookup(sample), next = lookup(sample + 1);
    const math::Plan<float> plan = math::make_plan(at, scale_, options_);
    const auto apart = [](float a, float b) { return math::abs(a - b - math::round_even(a - b)); };
    const float texels = apart(at.u, next.u) * scale_.width + apart(at.v, next.v) * scale_.height;
    const auto width = static_cast<float>(1U << plan.fine_level);
    const math::Jacobian<float> j = math::in_texels(at.jacobian, scale_);
    return {plan.parts * plan.taps * plan.levels(), texels > kFarInWidths * width,
            math::abs(j.du_dx * j.dv_dy - j.dv_dx * j.du_dy) / (width * width)};
  }

  /// Which of `cells` along an axis holds the coordinate, in a texture that repeats.
  MIPGRAD_INLINE static int cell(float uv, int cells) {
    constexpr float kMostRepeats = 1024;
    const float positive = math::clamp(uv, -kMostRepeats, kMostRepeats) + kMostRepeats;
    const float within = positive - static_cast<float>(static_cast<int>(positive));
    return static_cast<int>(within * static_cast<float>(cells));
  }

 private:
  static constexpr int kLevels = 8, kOctaves = 4;

  MIPGRAD_INLINE static int mirrored(int index, int count, int turn) {
    return turn % 2 == 0 ? index : count - 1 - index;
  }

  struct Grid {
    int first, columns, rows;
  };

  const float *uv_, *jacobian_, *lod_bias_;
  const std::uint8_t* mask_;
  math::TextureScale<float> scale_;
  SampleOptions options_;
  int classes_per_octave_;
  Grid grids_[kLevels] = {};
  int count_ = 0;
};

}  // namespace mipgrad::kernels
