#pragma once

#include <mipgrad/sample.h>

#include <functional>

/// Returns what queues one forward pass of the GPU's own 16× anisotropic filtering, with `border`.
/// Everything is dense float32, with a batch of 1. A texture holds four channels: three are padded,
/// and more take a lookup for each four.
std::function<void()> texture_unit_forward(const mipgrad::Context& context, mipgrad::Levels levels,
                                           const mipgrad::SamplePoints& points,
                                           const mipgrad::View& output);
