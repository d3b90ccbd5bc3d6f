#include <mipgrad/tensor.h>

#include "check.h"
#include "common/copy.h"

namespace mipgrad {

Tensor::Tensor(const Context& context, DType dtype, const Shape& shape) {
  ops::Check("Tensor").well_formed("shape", ConstView(this, dtype, shape, shape));
  memory_ = context.allocate(shape.elements() * size_of(dtype));
  view_ = View(memory_.get(), dtype, shape);
}

void copy(const Context& context, const ConstView& source, const View& target, Write write) {
  const ops::Check check("copy");
  check.input("source", source);
  check.output("target", target, source.shape);
  if (target.elements() > 0) kernels::copy(context, source, target, write);
}

void clear(const Context& context, const View& target) {
  ops::Check("clear").output("target", target, target.shape);
  if (target.elements() > 0) kernels::clear(context, target);
}

}  // namespace mipgrad
