// The subcommands, once their arguments are parsed. They throw on bad input.
#pragma once

#include <mipgrad/fit/optimizer.h>

#include <filesystem>
#include <string>

#include "program.h"

namespace mipgrad::cli {

struct DeviceChoice {
  std::string device = "auto";
  int threads = 0;
};

/// Ranks on one machine share its cores and take turns at its GPUs.
int threads_for(const DeviceChoice& choice, const Launch& launch);
Context open_device(const DeviceChoice& choice, const Launch& launch = {});

/// One line on standard error.
void complain(std::string message);

struct FitArguments {
  std::filesystem::path capture, mesh, output, report;
  scene::CaptureOptions capture_options;
  fit::FitOptions options;
  scene::SampleType texture_type = scene::SampleType::srgb8;
  DeviceChoice device;
  bool deterministic = false;
  std::filesystem::path checkpoint;
  double checkpoint_seconds = 120;
  bool resume = false;
};

void run_fit(const FitArguments& arguments, const Launch& launch);

struct RenderArguments {
  std::filesystem::path model, capture, output;
  DeviceChoice device;
};

void run_render(const RenderArguments& arguments);

}  // namespace mipgrad::cli
