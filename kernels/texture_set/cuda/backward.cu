#include <optional>

#include "sample/cuda/backward_kernel.cuh"
#include "sample/cuda/choose_variant.cuh"

namespace mipgrad::cuda {

// sample/cuda/backward_codes.cu has these.
extern template struct SampleBackward<AnyVariant<1>>;
extern template struct SampleBackward<AnyVariant<2>>;
extern template struct SampleBackward<AnyVariant<4>>;

void sample_set_backward(const Context& context, const kernels::SetJob& job,
                         const kernels::SampleGradientJob& wanted) {
  with_set_variant<Pass::backward>(job, wanted.grad_output, [&]<class V>(V) {
    using Real = typename V::Real;
    const SetTables texels = SampleInputs<V>::tables_of(context, job);
    std::optional<SetTables> sums;
    if (!wanted.levels.empty()) {
      sums.emplace(context, job, wanted.levels, false, 0, std::type_identity<Real>{});
    }
    SampleBackward<V>::run(context, job, wanted, SampleInputs<V>(job, texels),
                           {{}, sums ? sums->views<Real>() : nullptr, wanted.exact, wanted.spills});
  });
}

}  // namespace mipgrad::cuda
