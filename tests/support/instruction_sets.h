#pragma once

#include <hwy/targets.h>

namespace mipgrad::testing {

inline constexpr int kInstructionSets = 3;

/// Takes the CPU kernels through each instruction set in turn: the best that the processor has,
/// the best without AVX-512, and the fallback for processors below AVX2.
inline void use_instruction_set(int turn) {
  hwy::SetSupportedTargetsForTest(0);
  const auto all = hwy::SupportedTargets();
  const decltype(all) narrower[kInstructionSets] = {all, all & ~(HWY_AVX3 | HWY_AVX3_DL),
                                                    HWY_SCALAR | HWY_EMU128};
  hwy::SetSupportedTargetsForTest(narrower[turn % kInstructionSets]);
}

}  // namespace mipgrad::testing
