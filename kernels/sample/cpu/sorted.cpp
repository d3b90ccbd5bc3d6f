#include "sample/cpu/sorted.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "runtime/parallel.h"
#include "sample/bins.h"

namespace mipgrad::cpu {
namespace {

using kernels::SampleBins;
using kernels::SampleJob;

constexpr std::int64_t kLeastSorted = 1 << 14;  // Samples of an image.
constexpr std::int64_t kSamplesPerTask = 1 << 13;
// A cell fills a core's cache, and has enough samples for whole batches with like taps.
constexpr SampleBins::Grain kGrain{2048, 4};

bool is_scattered(const SampleJob& job) {
  if (!SampleBins::suit(job) || job.samples_per_image() < kLeastSorted) return false;
  constexpr int kCostInProbes = 3;
  const SampleBins bins(job, 0, kGrain);
  int probes = 0;
  for (int i = 0; i < SampleBins::kSurveyed; ++i) {
    const SampleBins::Work work = bins.survey(0, job.images * job.samples_per_image(), i);
    probes += work.is_far_from_next ? work.probes : 0;
  }
  return probes > kCostInProbes * SampleBins::kSurveyed;
}

template <class Void>
BasicView<Void> image_of(BasicView<Void> level, std::int64_t image) {
  using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
  level.data = static_cast<Byte*>(level.data) + image * level.strides[0] * size_of(level.dtype);
  level.shape[0] = 1;
  return level;
}

/// A run of one image's samples, as a job of its own. Its size bounds the scratch memory.
class SortedPart {
 public:
  SortedPart(const Context& context, const SampleJob& whole, std::int64_t image, std::int64_t first,
             std::int64_t count)
      : context_(context), first_(first), order_(count), job_(whole) {
    sort(SampleBins(whole, count, kGrain));
    for (int i = 0; i < whole.levels.size(); ++i)
      levels_.push_back(image_of(whole.levels[i], image));
    job_.levels = Levels(levels_).as_srgb(whole.levels.srgb());
    job_.images = job_.rows = 1;
    job_.columns = count;
    job_.uv = input(whole.uv, 2 * sizeof(float));
    job_.jacobian = input(whole.jacobian, 4 * sizeof(float));
    job_.lod_bias = input(whole.lod_bias, sizeof(float));
    job_.mask = static_cast<const std::uint8_t*>(input(whole.mask, 1));
  }

  const SampleJob& job() const { return job_; }

  /// The sorted copy of an array with `bytes` to a sample. Null stays null.
  const void* input(const void* array, std::int64_t bytes) {
    if (array == nullptr) return nullptr;
    char* const sorted = allocate(bytes);
    const char* const given = static_cast<const char*>(array) + first_ * bytes;
    move<true>(given, sorted, bytes);
    return sorted;
  }

  /// A stand-in for such an array, from which finish() fills it.
  void* output(void* array, std::int64_t bytes) {
    if (array == nullptr) return nullptr;
    outputs_.push_back({allocate(bytes), static_cast<char*>(array) + first_ * bytes, bytes});
    return outputs_.back().sorted;
  }

  void finish() const {
    for (const Output& output : outputs_) move<false>(output.sorted, output.given, output.bytes);
  }

 private:
  struct Output {
    char *sorted, *given;
    std::int64_t bytes;
  };

  void sort(const SampleBins& bins) {
    std::vector<int> bin_of(order_.size()), starts(bins.count() + 1);
    parallel_ranges(context_, std::ssize(order_), kSamplesPerTask,
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t i = begin; i < end; ++i) bin_of[i] = bins.bin(first_ + i);
                    });
    for (const int bin : bin_of) ++starts[bin + 1];
    for (std::size_t bin = 1; bin < starts.size(); ++bin) starts[bin] += starts[bin - 1];
    for (int i = 0; i < std::ssize(order_); ++i) order_[starts[bin_of[i]]++] = i;
  }

  char* allocate(std::int64_t bytes) {
    return static_cast<char*>(memory_.emplace_back(context_.allocate(order_.size() * bytes)).get());
  }

  template <bool kIntoOrder>
  void move(const char* from, char* to, std::int64_t bytes) const {
    const auto with_size = [&](auto size) {
      parallel_ranges(context_, std::ssize(order_), kSamplesPerTask,
                      [&](std::int64_t begin, std::int64_t end) {
                        for (std::int64_t i = begin; i < end; ++i) {
                          const std::int64_t given = order_[i];
                          std::memcpy(to + (kIntoOrder ? i : given) * size,
                                      from + (kIntoOrder ? given : i) * size, size);
                        }
                      });
    };
    // A constant size saves a call for each sample.
    bytes == 8 ? with_size(Int<8>{}) : bytes == 16 ? with_size(Int<16>{}) : with_size(bytes);
  }

  const Context& context_;
  std::int64_t first_;
  std::vector<int> order_;
  std::vector<ConstView> levels_;
  SampleJob job_;
  std::vector<Output> outputs_;
  std::vector<std::shared_ptr<void>> memory_;
};

std::int64_t sample_bytes(const SampleJob& job) {
  return job.channels * size_of(sample_dtype(job.levels[0].dtype));
}

/// Calls body(part, image).
template <class Body>
void for_each_part(const Context& context, const SampleJob& job, const Body& body) {
  constexpr std::int64_t kScratchBytes = 24 << 20, kCoordinateBytes = 32;
  const std::int64_t samples = job.samples_per_image();
  const std::int64_t most =
      std::max(kScratchBytes / (kCoordinateBytes + sample_bytes(job)), kLeastSorted);
  const std::int64_t size = divide_up(samples, divide_up(samples, most));
  for (std::int64_t image = 0; image < job.images; ++image) {
    for (std::int64_t first = 0; first < samples; first += size) {
      SortedPart part(context, job, image, image * samples + first,
                      std::min(size, samples - first));
      body(part, image);
      part.finish();
    }
  }
}

}  // namespace

void sample_sorted(const Context& context, const SampleJob& job, void* output,
                   const std::function<void(const SampleJob&, void*)>& kernel) {
  if (!is_scattered(job)) return kernel(job, output);
  for_each_part(context, job, [&](SortedPart& part, std::int64_t) {
    kernel(part.job(), part.output(output, sample_bytes(job)));
  });
}

void sample_sorted_backward(
    const Context& context, const SampleJob& job, const kernels::SampleGradientJob& gradients,
    const std::function<void(const SampleJob&, const kernels::SampleGradientJob&)>& kernel) {
  if (!is_scattered(job)) return kernel(job, gradients);
  for_each_part(context, job, [&](SortedPart& part, std::int64_t image) {
    std::vector<View> sums;
    for (const View& level : gradients.levels) sums.push_back(image_of(level, image));
    kernel(part.job(),
           {part.input(gradients.grad_output, sample_bytes(job)), sums,
            part.output(gradients.uv, 2 * sizeof(float)),
            part.output(gradients.jacobian, 4 * sizeof(float)),
            part.output(gradients.lod_bias, sizeof(float)), gradients.exact, gradients.spills});
  });
}

}  // namespace mipgrad::cpu
