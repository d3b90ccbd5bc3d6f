// Tensors in every layout that the operators' kernels tell apart.
#pragma once

#include <mipgrad/mipgrad.h>

#include <algorithm>

#include "support/device_test.h"
#include "support/instruction_sets.h"

namespace mipgrad::testing {

enum class Layout : std::uint8_t {
  first,   ///< Dense, channels first.
  last,    ///< Dense, channels last.
  padded,  ///< Channels last, with a spare channel in front, as in three of RGBA's four.
  flipped  ///< Channels first, with rows running backwards.
};

inline constexpr Layout kLayouts[] = {Layout::first, Layout::last, Layout::padded, Layout::flipped};
inline constexpr DType kTypes[] = {DType::float32, DType::float16, DType::float64, DType::bfloat16};

/// The relative error of a result that was rounded once to `dtype`, or computed in it.
inline double tolerance_of(DType dtype) {
  if (dtype == DType::float64) return 1e-12;
  return dtype == DType::float32 ? 4e-5 : dtype == DType::float16 ? 6e-4 : 5e-3;
}

inline std::string describe(const Shape& shape) {
  return ::testing::PrintToString(std::vector(shape.begin(), shape.end()));
}

inline int random_int(std::mt19937& random, int low, int high) {
  return std::uniform_int_distribution(low, high)(random);
}

/// Multiples of 1/64 in [−1, 1], which every type holds exactly.
inline Values exact_values(std::mt19937& random, std::int64_t count) {
  Values values(count);
  for (double& value : values) value = random_int(random, -64, 64) / 64.0;
  return values;
}

inline Values plus(Values values, double constant) {
  for (double& value : values) value += constant;
  return values;
}

/// A view, and the memory around it.
struct Placed : View {
  Tensor memory;
};

class OperatorTest : public DeviceTest {
 protected:
  void TearDown() override { use_instruction_set(0); }

  /// Floating-point memory is full of NaN.
  Placed place(DType dtype, const Shape& shape, Layout layout) const {
    const bool last = layout == Layout::last || layout == Layout::padded;
    Shape stored = shape;
    if (layout == Layout::padded) ++stored[1];
    Shape strides = stored.dense_strides();
    if (last) {
      for (int axis = 2; axis < shape.rank(); ++axis) strides[axis] *= stored[1];
      strides[1] = 1;
    }
    const Tensor memory =
        dtype == DType::int64 ? Tensor(context(), dtype, stored) : poisoned(dtype, stored);
    View view(memory.view().data, dtype, stored, strides);
    if (layout == Layout::padded) view = view.sliced(1, 1, shape[1]);
    if (layout == Layout::flipped) {
      view = view.sliced(-1, shape[-1] - 1, shape[-1]);
      view.strides[-1] = -1;
    }
    return {view, memory};
  }

  Placed place(DType dtype, const Shape& shape, Layout layout, const Values& values) const {
    Placed placed = place(dtype, shape, layout);
    write(placed, values);
    return placed;
  }

  /// A gradient to be written: NaN if it is to be overwritten, or else held_by(write).
  Placed place(DType dtype, const Shape& shape, Layout layout, Write how) const {
    if (how == Write::overwrite) return place(dtype, shape, layout);
    return place(dtype, shape, layout, Values(shape.elements(), held_by(how)));
  }
  static double held_by(Write how) { return how == Write::accumulate ? 0.25 : 0; }

  /// Also checks that nothing beside the view was written.
  void expect_values(const Placed& placed, const Values& expected, double tolerance) const {
    EXPECT_LT(relative_error(read(placed), expected, 1), tolerance);
    if (placed.memory.view().elements() == placed.elements()) return;
    const Values all = read(placed.memory);
    EXPECT_EQ(std::count_if(all.begin(), all.end(), [](double v) { return !std::isnan(v); }),
              placed.elements());
  }
};

}  // namespace mipgrad::testing
