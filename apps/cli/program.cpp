#include "program.h"

#include <mipgrad/config.h>
#include <platform/process.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "commands.h"
#include "console.h"

namespace mipgrad::cli {
namespace {

constexpr int kFailure = 1, kBadUsage = 2;
constexpr const char* kCaptureHelp = "A capture's folder, or its file of cameras";
constexpr const char* kTexturesHelp = "A further folder that the model's textures may be read from";

/// CLI11 would read a path through operator>>, which stops at a space.
CLI::Option* add_path(CLI::App& command, const std::string& name, std::filesystem::path& path,
                      const std::string& help) {
  return command
      .add_option_function<std::string>(
          name, [&path](const std::string& text) { path = text; }, help)
      ->type_name("PATH");
}

void add_threads(CLI::App& command, workflow::DeviceChoice& choice) {
  command.add_option("--threads", choice.threads, "CPU threads; by default one a core")
      ->check(CLI::Range(1, 4096));
}

void add_device_options(CLI::App& command, workflow::DeviceChoice& choice) {
  using enum workflow::DeviceChoice::Kind;
  const auto set = [&choice](const std::string& name) {
    choice.kind = name == "cpu" ? cpu : name == "cuda" ? cuda : automatic;
  };
  command.add_option_function<std::string>("--device", set, "auto takes the GPU if it can be used")
      ->transform(CLI::IsMember({"auto", "cpu", "cuda"}, CLI::ignore_case));
  add_threads(command, choice);
}

void take_gpu(const Launch& launch, workflow::DeviceChoice& choice) {
  if (choice.kind != workflow::DeviceChoice::Kind::cpu)
    choice.gpu = workflow::gpu_of_rank(launch.rank_on_machine);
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
  add("--no-warp", model.warp, "A flow in the picture, for what pose can't explain");
  add("--no-blur", model.blur, "Blur per photo");
  add("--no-coarse-to-fine", model.coarse_to_fine, "Aligning on reduced photos first");
  add("--no-rejection", model.rejection, "Rejection of occluders and highlights");
  add("--no-confidence", model.confidence, "Less weight at edges, grazing angles and clipping");
  add("--no-masks", model.masks, "Masks, alpha and black margins");
}

void add_memory_options(CLI::App& command, fit::FitOptions& options) {
  constexpr const char* kGroup = "Large captures";
  const auto add = [&](const char* name, std::int64_t& bytes, const char* help) {
    const auto set = [name, &bytes](double gib) {
      if (!(gib > 0 && gib < 1e9)) throw CLI::ValidationError(name, "expected a number above 0");
      bytes = static_cast<std::int64_t>(std::ceil(gib * (1 << 30)));
    };
    command.add_option_function<double>(name, set, help)->type_name("GIB")->group(kGroup);
  };
  add("--memory", options.memory, "The most host memory; by default most of what is available");
  add("--gpu-memory", options.gpu_memory, "The most GPU memory; by default what is free");
  add_path(command, "--scratch", options.scratch,
           "A folder for what doesn't fit in memory; by default the output's")
      ->group(kGroup);
}

void add_checkpoint_options(CLI::App& command, FitArguments& arguments) {
  constexpr const char* kGroup = "Checkpoints";
  command
      .add_flag("--resume", arguments.resume,
                "Stop if the checkpoint is another fit's; this fit's is always resumed")
      ->group(kGroup);
  add_path(command, "--checkpoint", arguments.checkpoint, "By default OUTPUT.checkpoint")
      ->group(kGroup);
  command.add_option("--checkpoint-every", arguments.checkpoint_seconds, "120 by default")
      ->type_name("SECONDS")
      ->check(CLI::NonNegativeNumber.description(""))
      ->group(kGroup);
}

void add_inputs(CLI::App& command, workflow::InputChoice& inputs) {
  add_path(command, "capture", inputs.capture, kCaptureHelp)->required();
  add_path(command, "--mesh", inputs.mesh,
           "By default the capture's mesh.obj, .ply or .glb, or its only mesh");
  add_path(command, "--holdout", inputs.options.holdout,
           "Photos to score on, not fit; by default the capture's holdout.txt");
  add_path(command, "--masks", inputs.options.masks,
           "A folder of masks, where black is ignored; by default the capture's masks");
  add_path(command, "--textures", inputs.textures, kTexturesHelp);
  command.add_flag("--force", inputs.force,
                   "Take the mesh and the cameras as they are, even if the photos disagree");
}

void add_model_options(CLI::App& command, workflow::ModelChoice& model) {
  constexpr const char* kGroup = "The model";
  command
      .add_option_function<std::string>(
          "--texture-format",
          [&](const std::string& name) { workflow::set_texture_format(model, name); },
          "png, or exr if float photos need it; png16 and exr need an .obj")
      ->transform(CLI::IsMember(workflow::texture_formats(), CLI::ignore_case))
      ->group(kGroup);
  command.add_option("--quality", model.options.quality, "Of jpeg and webp; 90 by default")
      ->check(CLI::Range(1, 100))
      ->group(kGroup);
  command.add_flag("--lit", model.options.lit, "A material that lights shade, with normals")
      ->group(kGroup);
  command
      .add_flag("--one-sided", model.options.one_sided,
                "Faces show from the front only; needs a .glb")
      ->group(kGroup);
  CLI::Option* const upright = command
                                   .add_flag("--upright", model.upright,
                                             "Turn the model so that +y is up, as viewers expect")
                                   ->group(kGroup);
  const auto set_up = [&](const std::string& axis) {
    model.options.up.emplace(0)[axis.back() - 'x'] = axis[0] == '-' ? -1 : 1;
  };
  command
      .add_option_function<std::string>("--up", set_up,
                                        "The same, where this axis of the mesh is up")
      ->transform(CLI::IsMember({"x", "y", "z", "-x", "-y", "-z"}, CLI::ignore_case))
      ->excludes(upright)
      ->group(kGroup);
}

void add_fit(CLI::App& app, FitArguments& arguments, const Launch& launch) {
  CLI::App& command = *app.add_subcommand("fit", "Fit a texture to posed photos of a mesh");
  add_path(command, "-o,--output", arguments.output, "The model to write: .obj or .glb")
      ->required();
  add_inputs(command, arguments.inputs);
  command
      .add_option("--size", arguments.options.size,
                  "The texture's side; by default what the photos resolve")
      ->check(CLI::Range(16, 16384));
  command.add_flag("--unwrap", arguments.options.unwrap, "Make new UVs even if the mesh has some");
  command.add_option("--pages", arguments.options.pages, "How many textures new UVs spread over")
      ->check(CLI::Range(1, 100));
  command.add_flag("--udim", arguments.options.udim, "Lay those pages out as UDIM tiles");
  command.add_flag("--skip-bad-photos", arguments.inputs.options.skip_bad_photos,
                   "Leave out photos that are damaged or of the wrong size");
  add_path(command, "--report", arguments.report, "A JSON file of what was found in each photo");
  add_path(command, "--coverage", arguments.coverage,
           "A PNG texture of how well each place is seen, from red (not at all) to blue");
  add_device_options(command, arguments.device);
  command.add_flag("--deterministic", arguments.deterministic, "Write the same files on every run");
  add_model_options(command, arguments.model);
  add_memory_options(command, arguments.options);
  add_checkpoint_options(command, arguments);
  add_switches(command, arguments.options.photo_model);
  command.callback([&] {
    if (command.count("--quality") > 0 &&
        arguments.model.options.compression == scene::Compression::lossless)
      throw CLI::ValidationError("--quality", "it goes with --texture-format jpeg or webp");
    if (launch.join) arguments.options.team = launch.join();
    take_gpu(launch, arguments.device);
    run_fit(arguments);
  });
}

void add_render(CLI::App& app, RenderArguments& arguments, const Launch& launch) {
  CLI::App& command = *app.add_subcommand("render", "Draw a model from a capture's cameras");
  add_path(command, "model", arguments.model, "A textured OBJ, PLY, glTF or GLB")->required();
  add_path(command, "capture", arguments.capture, kCaptureHelp)->required();
  add_path(command, "-o,--output", arguments.output, "The folder for the PNG files")->required();
  add_path(command, "--textures", arguments.textures, kTexturesHelp);
  add_device_options(command, arguments.device);
  command.callback([&] {
    take_gpu(launch, arguments.device);
    run_render(arguments);
  });
}

void add_check(CLI::App& app, CheckArguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("check", "Say what a capture holds and what looks wrong, without a fit");
  add_inputs(command, arguments.inputs);
  add_path(command, "-o,--output", arguments.sheet,
           "A PNG of photos with the mesh's outline; mipgrad-check.png by default");
  add_threads(command, arguments.device);
  command.callback([&] { run_check(arguments); });
}

int fail(std::string message, int status = kFailure) {
  complain(std::move(message));
  return status;
}

int parse_and_run(std::vector<std::string> words, const Launch& launch) {
  CLI::App app("Differentiable texture sampling, and texturing meshes from photos", "mipgrad");
  app.set_version_flag(
      "--version", [] { return describe_config(); },
      "Print the version, what was built, and the device");
  app.require_subcommand(1);
  FitArguments fit_arguments;
  RenderArguments render_arguments;
  CheckArguments check_arguments;
  add_fit(app, fit_arguments, launch);
  add_render(app, render_arguments, launch);
  add_check(app, check_arguments);
  try {
    std::ranges::reverse(words);  // As CLI11 wants them.
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    return fail(error.what() + std::string(" (see --help)"), kBadUsage);
  }
  return 0;
}

}  // namespace

int run_program(std::vector<std::string> words, const Launch& launch) {
  platform::prepare_output();
  try {
    return parse_and_run(std::move(words), launch);
  } catch (const OutOfDeviceMemory& error) {
    return fail(error.what() + std::string(": lower --size or --pages, close other programs on the "
                                           "GPU, or pass --device cpu"));
  } catch (const std::bad_alloc&) {
    return fail("out of memory: lower --size or --pages, or set --memory to what is really free");
  } catch (const std::exception& error) {
    return fail(error.what());
  }
}

}  // namespace mipgrad::cli
