#pragma once

#include <nanobind/nanobind.h>

namespace mipgrad::python {

// An operation is bound as f(context, inputs, outputs, *options). mipgrad/_operations allocates the
// outputs, and some options serve only that: they are the unnamed parameters.
void bind_sampler(nanobind::module_& module);
void bind_operators(nanobind::module_& module);

void bind_scene(nanobind::module_& module);
void bind_fit(nanobind::module_& module);
void bind_program(nanobind::module_& module);

}  // namespace mipgrad::python
