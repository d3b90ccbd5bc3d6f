// Scattered samples on the CPU: the kernels run on copies that are sorted by sample/bins.h.
#pragma once

#include <functional>

#include "sample/sample.h"

namespace mipgrad::cpu {

/// Each calls `kernel` on the job itself, or on its sorted parts in turn. The order doesn't depend
/// on the number of threads.
void sample_sorted(const Context& context, const kernels::SampleJob& job, void* output,
                   const std::function<void(const kernels::SampleJob&, void*)>& kernel);
void sample_sorted_backward(const Context& context, const kernels::SampleJob& job,
                            const kernels::SampleGradientJob& gradients,
                            const std::function<void(const kernels::SampleJob&,
                                                     const kernels::SampleGradientJob&)>& kernel);

}  // namespace mipgrad::cpu
