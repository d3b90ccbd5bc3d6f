#include "pyramid/pyramid.h"

#include <mipgrad/math/reduction.h>
#include <mipgrad/pyramid.h>

#include "check.h"
#include "common/dispatch.h"

namespace mipgrad {
namespace {

Shape coarser_shape(const Shape& fine) {
  return {fine[0], math::coarser_size(fine[1]), math::coarser_size(fine[2]), fine[3]};
}

void check_texture(const ops::Check& check, const char* argument, const Shape& shape) {
  if (shape.rank() != 4 || std::min(shape[1], shape[2]) < 1 ||
      std::max(shape[1], shape[2]) > kMaxSide) {
    check.fail(argument, "shape (N, H, W, C) with H and W of 1 to 2^29", ops::to_text(shape));
  }
  check.in_range("channels", shape[3], 0, kMaxSide);
}

}  // namespace

std::vector<Shape> pyramid_shapes(const Shape& texture, int levels) {
  const ops::Check check("pyramid");
  check_texture(check, "texture", texture);
  if (levels < 0) check.fail("levels", "0 or more", std::to_string(levels));
  std::vector<Shape> shapes{texture};
  while (static_cast<int>(shapes.size()) != levels && shapes.back()[1] * shapes.back()[2] > 1) {
    shapes.push_back(coarser_shape(shapes.back()));
  }
  return shapes;
}

void build_pyramid(const Context& context, const ConstView& texture,
                   std::span<const View> coarser) {
  const ops::Check check("build_pyramid");
  check.input("texture", texture);
  check_texture(check, "texture", texture.shape);
  Shape shape = texture.shape;
  for (const View& level : coarser) {
    shape = coarser_shape(shape);
    check.output("coarser", level, shape);
    check.has_dtype("coarser", level, texture.dtype);
  }
  if (texture.elements() > 0) MIPGRAD_ON_DEVICE(reduce_levels, context, texture, coarser);
}

void build_pyramid_backward(const Context& context, Levels grad_levels, const View& grad_texture,
                            Write write) {
  const ops::Check check("build_pyramid_backward");
  check.output("grad_texture", grad_texture, grad_texture.shape);
  check_texture(check, "grad_texture", grad_texture.shape);
  check.in_range("the number of grad_levels", grad_levels.size(), 1, kMaxLevels);
  Shape shape = grad_texture.shape;
  for (int i = 0; i < grad_levels.size(); ++i, shape = coarser_shape(shape)) {
    check.input("grad_levels", grad_levels[i], shape);
    check.has_dtype("grad_levels", grad_levels[i], grad_texture.dtype);
  }
  if (grad_texture.elements() == 0) return;
  if (grad_levels.size() == 1) return copy(context, grad_levels[0], grad_texture, write);

  // From the top down, each level takes its own gradient plus its parents'. Running sums keep the
  // arithmetic type, whatever the storage.
  const DType real = arithmetic_dtype(grad_texture.dtype);
  std::int64_t total = 0;
  for (int i = 1; i < grad_levels.size(); ++i) total += grad_levels[i].elements();
  const Tensor scratch(context, real, {total});
  std::vector<View> sums{grad_texture};
  total = 0;
  for (int i = 1; i < grad_levels.size(); total += grad_levels[i++].elements()) {
    sums.emplace_back(scratch.view().sliced(0, total, 0).data, real, grad_levels[i].shape);
  }
  copy(context, grad_levels[grad_levels.size() - 1], sums.back());
  MIPGRAD_ON_DEVICE(expand_levels, context, grad_levels, sums, write);
}

Pyramid::Pyramid(const Context& context, DType dtype, const Shape& texture, int levels) {
  ops::Check("Pyramid").input("texture", ConstView(this, dtype, texture, texture));
  const std::vector<Shape> shapes = pyramid_shapes(texture, levels);
  std::size_t bytes = 0;
  for (const Shape& shape : shapes) bytes += shape.elements() * size_of(dtype);
  memory_ = context.allocate(bytes);
  char* next = static_cast<char*>(memory_.get());
  for (const Shape& shape : shapes) {
    levels_.emplace_back(next, dtype, shape);
    next += shape.elements() * size_of(dtype);
  }
}

Pyramid::Pyramid(const Context& context, const ConstView& texture, int levels)
    : Pyramid(context, texture.dtype, texture.shape, levels) {
  copy(context, texture, levels_[0]);
  rebuild(context);
}

void Pyramid::rebuild(const Context& context) const {
  if (!levels_.empty()) build_pyramid(context, levels_[0], levels().subspan(1));
}

}  // namespace mipgrad
