// The rasterizer's stages are written once, and each device has a Schedule that runs them:
//
//   pixels(context, extent, stage)            stage(pixel), in any order.
//   sparse(context, extent, adder, stage)
//       For work at few pixels. stage.select(pixel) reads little, and gives two bits. For each bit
//       k that is set: stage(pixel, k, copy), which may add to that copy of the sums. `adder` is
//       null for a stage that adds to none. Stage::kWarps should fit a GPU's multiprocessor.
//   sifted(context, extent, stage)
//       For long work at fewer still, of under 2^30 pixels. For each bit k of stage.select(pixel)
//       for which stage.confirm(pixel, k): stage(pixel, k).
//   listed(context, most, adder, stage)
//       stage(i, copy) for each i below stage.count(), which only the device knows.
//   runs(context, extent, adder, stage)
//       Sums over runs of pixels with one triangle, so that few terms reach the vertices. For each
//       of stage.parts(): triangle = stage.triangle(pixel); stage.add(pixel, triangle, part, sums)
//       for every pixel; and stage.flush(image, triangle, part, sums, copy) after each run.
//       Stage::Sums is a struct of nothing but Stage::Real. stage.ahead(pixel), if there is such a
//       function, is the address that add() will wait for.
//   triangles(context, images, count, stage)
//       stage.select(image, triangle) gives a Choice. If that has any bits, then stage(image,
//       triangle, bits, share), where a Share says which steps of its loops this call takes.
//   draw(context, target)                     See rasterize/drawing.h.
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

struct Choice {
  std::uint8_t bits = 0;
  bool is_long = false;  ///< Whether its loops are worth sharing among many threads.
};

struct Share {
  int first, step;
};

template <class Stage>
concept LooksAhead = requires {
  &Stage::ahead;
};

}  // namespace mipgrad::kernels
