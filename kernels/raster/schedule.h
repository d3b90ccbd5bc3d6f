// The rasterizer's stages are written once, and each device has a Schedule that runs them:
//
//   pixels(context, extent, stage)            stage(pixel), in any order.
//   scatter(context, extent, adder, stage)    stage(pixel, copy), which may add to that copy.
//   listed(context, most, adder, stage)
//       stage(i, copy) for each i below stage.count(), which only the device knows. `adder` is
//       null for a stage that adds to no sums.
//   runs(context, extent, adder, stage)
//       Sums over runs of pixels with one triangle, so that few terms reach the vertices. For each
//       of stage.parts(): triangle = stage.triangle(pixel); stage.add(pixel, triangle, part, sums)
//       for every pixel; and stage.flush(image, triangle, part, sums, copy) after each run.
//       Stage::Sums is a struct of nothing but Stage::Real.
//   triangles(context, images, count, stage)
//       stage(image, triangle, share), where a Share says which of its steps this call takes.
//   draw(context, drawing, target)            See rasterize/drawing.h.
//
// A kernel is a function template, name<Schedule>(context, job). An operation lists its kernels in
// a macro, as X(name, Job), from which each device defines its own name(context, job).
#pragma once

#include <mipgrad/math/portable.h>

#include "common/dispatch.h"

#define MIPGRAD_DECLARE_SCHEDULED(name, Job) MIPGRAD_DECLARE_KERNEL(name, const kernels::Job& job)

/// In mipgrad::cuda, or in one instruction set's namespace.
#define MIPGRAD_DEFINE_SCHEDULED(name, Job)                    \
  void name(const Context& context, const kernels::Job& job) { \
    kernels::name<Schedule>(context, job);                     \
  }

/// In mipgrad::cpu.
#define MIPGRAD_DISPATCH_SCHEDULED(name, Job)                  \
  HWY_EXPORT(name);                                            \
  void name(const Context& context, const kernels::Job& job) { \
    HWY_DYNAMIC_DISPATCH(name)(context, job);                  \
  }

namespace mipgrad::kernels {

/// On a GPU, a thread takes a triangle's short loops alone. If it returns true because it has left
/// long ones, its warp then shares those.
struct Share {
  int shortest, longest;  ///< The lengths of the loops to take.
  int first, step;

  MIPGRAD_INLINE bool takes(int length) const { return length >= shortest && length <= longest; }
};

}  // namespace mipgrad::kernels
