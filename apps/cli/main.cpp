#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>

#include "commands.h"

namespace mipgrad::cli {
namespace {

constexpr int kFailure = 1, kBadUsage = 2;

/// CLI11 would read a path through operator>>, which stops at a space.
CLI::Option* add_path(CLI::App& command, const std::string& name, std::filesystem::path& path,
                      const std::string& help) {
  return command
      .add_option_function<std::string>(
          name, [&path](const std::string& text) { path = text; }, help)
      ->type_name("PATH");
}

void add_device_options(CLI::App& command, DeviceChoice& choice) {
  command.add_option("--device", choice.device, "auto takes the GPU if there is one")
      ->transform(CLI::IsMember({"auto", "cpu", "cuda"}, CLI::ignore_case));
  command.add_option("--threads", choice.threads, "CPU threads; by default one a core")
      ->check(CLI::Range(1, 4096));
}

void add_switches(CLI::App& command, fit::PhotoModel& model) {
  const auto add = [&](const char* name, bool& part, const char* help) {
    command
        .add_flag_callback(
            name, [&part] { part = false; }, help)
        ->group("Parts of the photo model to switch off");
  };
  add("--no-gain", model.gain, "Exposure and white balance");
  add("--no-gain-field", model.gain_field, "Their smooth change across a photo");
  add("--no-pose", model.pose, "Pose refinement");
  add("--no-warp", model.warp, "A smooth warp, for what pose can't explain");
  add("--no-blur", model.blur, "Blur per photo");
  add("--no-coarse-to-fine", model.coarse_to_fine, "Aligning on pooled errors first");
  add("--no-rejection", model.rejection, "Rejection of occluders and highlights");
  add("--no-confidence", model.confidence, "Less weight at edges, grazing angles and clipping");
  add("--no-masks", model.masks, "Masks, alpha and black margins");
}

void add_fit(CLI::App& app, FitArguments& arguments) {
  CLI::App& command = *app.add_subcommand("fit", "Fit a texture to posed photos of a mesh");
  add_path(command, "capture", arguments.capture,
           "A COLMAP folder, or a transforms*.json or its folder")
      ->required();
  add_path(command, "-o,--output", arguments.output, "The model to write: .obj or .glb")
      ->required();
  add_path(command, "--mesh", arguments.mesh, "By default the capture's mesh.obj, .ply or .glb");
  command
      .add_option("--size", arguments.options.size,
                  "The texture's side; by default what the photos resolve")
      ->check(CLI::Range(16, 16384));
  command.add_flag("--unwrap", arguments.options.unwrap, "Make new UVs even if the mesh has some");
  add_path(command, "--holdout", arguments.capture_options.holdout,
           "Photos to score on, not fit; by default the capture's holdout.txt");
  add_path(command, "--masks", arguments.capture_options.masks,
           "A folder of masks; black is ignored");
  static const std::map<std::string, scene::SampleType> kFormats{
      {"png", scene::SampleType::srgb8},
      {"png16", scene::SampleType::srgb16},
      {"exr", scene::SampleType::linear_float}};
  command
      .add_option_function<std::string>(
          "--texture-format",
          [&](const std::string& name) { arguments.texture_type = kFormats.at(name); },
          "png by default; the others need an .obj")
      ->transform(CLI::IsMember({"png", "png16", "exr"}, CLI::ignore_case));
  add_path(command, "--report", arguments.report, "A JSON file of what was found in each photo");
  add_device_options(command, arguments.device);
  add_switches(command, arguments.options.photo_model);
  command.callback([&] { run_fit(arguments); });
}

void add_render(CLI::App& app, RenderArguments& arguments) {
  CLI::App& command = *app.add_subcommand("render", "Draw a model from a capture's cameras");
  add_path(command, "model", arguments.model, "A textured OBJ, PLY, glTF or GLB")->required();
  add_path(command, "capture", arguments.capture,
           "A COLMAP folder, or a transforms*.json or its folder")
      ->required();
  add_path(command, "-o,--output", arguments.output, "The folder for the PNG files")->required();
  add_device_options(command, arguments.device);
  command.callback([&] { run_render(arguments); });
}

/// File names and file contents end up in messages, and must not break the line or steer a
/// terminal.
int fail(std::string message, int status = kFailure) {
  std::ranges::replace_if(
      message, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  std::fputs(("mipgrad: " + message + "\n").c_str(), stderr);
  return status;
}

int run(int count, char** words) {
  CLI::App app("Differentiable texture sampling, and texturing meshes from photos", "mipgrad");
  app.set_version_flag("--version", MIPGRAD_VERSION);
  app.require_subcommand(1);
  FitArguments fit_arguments;
  RenderArguments render_arguments;
  add_fit(app, fit_arguments);
  add_render(app, render_arguments);
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    return fail(error.what() + std::string(" (see --help)"), kBadUsage);
  }
  return 0;
}

}  // namespace

Context open_device(const DeviceChoice& choice) {
  const bool gpu =
      choice.device == "cuda" || (choice.device == "auto" && Context::cuda_device_count() > 0);
  try {
    return gpu ? Context::cuda() : Context::cpu(choice.threads);
  } catch (const Error& error) {
    throw Error(
        fmt::format("--device {}: {}; --device cpu needs no GPU", choice.device, error.what()));
  }
}

}  // namespace mipgrad::cli

int main(int count, char** words) {
  using mipgrad::cli::fail;
  try {
    return mipgrad::cli::run(count, words);
  } catch (const mipgrad::OutOfDeviceMemory&) {
    return fail("the GPU is out of memory: lower --size, use fewer photos, or pass --device cpu");
  } catch (const std::bad_alloc&) {
    return fail("out of memory: lower --size, or use fewer or smaller photos");
  } catch (const std::exception& error) {
    return fail(error.what());
  }
}
