// The subcommands, once their arguments are parsed. They throw on bad input.
#pragma once

#include <mipgrad/fit/optimizer.h>

#include <filesystem>
#include <string>

namespace mipgrad::cli {

struct DeviceChoice {
  std::string device = "auto";
  int threads = 0;
};

Context open_device(const DeviceChoice& choice);

struct FitArguments {
  std::filesystem::path capture, mesh, output, report;
  scene::CaptureOptions capture_options;
  fit::FitOptions options;
  scene::SampleType texture_type = scene::SampleType::srgb8;
  DeviceChoice device;
};

void run_fit(const FitArguments& arguments);

struct RenderArguments {
  std::filesystem::path model, capture, output;
  DeviceChoice device;
};

void run_render(const RenderArguments& arguments);

}  // namespace mipgrad::cli
