#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "checkpoints.h"
#include "commands.h"
#include "report.h"

namespace mipgrad::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSkipHint = " (--skip-bad-photos leaves such photos out)";

fs::path checkpoint_path(const FitArguments& arguments) {
  return arguments.checkpoint.empty() ? fs::path(arguments.output) += ".checkpoint"
                                      : arguments.checkpoint;
}

void check_outputs(const FitArguments& arguments) {
  scene::check_model_output(arguments.output, arguments.texture_type);
  if (!arguments.report.empty()) scene::check_writable(arguments.report);
  const fs::path checkpoint = checkpoint_path(arguments);
  scene::check_writable(checkpoint);
  // It is replaced, and in the end removed, so it must be nothing else.
  const auto is_named = [&](const fs::path& path) {
    return !path.empty() && fs::weakly_canonical(fs::absolute(path)) ==
                                fs::weakly_canonical(fs::absolute(checkpoint));
  };
  const bool is_written = is_named(arguments.output) || is_named(arguments.report) ||
                          checkpoint.extension() == ".mtl" ||
                          checkpoint.extension() == scene::image_extension(arguments.texture_type);
  if (is_written || (fs::exists(checkpoint) && !fit::is_checkpoint(checkpoint)))
    throw Error(checkpoint.string() +
                ": is not a checkpoint: choose another name with --checkpoint");
}

struct Inputs {
  scene::Capture capture;
  scene::Mesh mesh;
};

Inputs load_inputs(const Context& host, const FitArguments& arguments) {
  Inputs inputs;
  try {
    inputs.capture = scene::load_capture(host, arguments.capture, arguments.capture_options);
  } catch (const scene::BadPhoto& error) {
    throw Error(error.what() + std::string(kSkipHint));
  }
  const fs::path mesh_path = arguments.mesh.empty() ? inputs.capture.mesh : arguments.mesh;
  if (mesh_path.empty()) {
    throw Error(inputs.capture.folder.string() +
                ": no mesh.obj, mesh.ply or mesh.glb: name one with --mesh");
  }
  for (const fs::path& output : {arguments.output, arguments.report}) {
    std::error_code absent;
    if (fs::equivalent(output, mesh_path, absent))
      throw Error(output.string() + ": is the input mesh: choose another name for the output");
  }
  inputs.mesh = scene::load_mesh(mesh_path);
  scene::choose_frame(host, inputs.capture, inputs.mesh);
  return inputs;
}

fit::FitOptions options_for(const FitArguments& arguments, const Launch& launch) {
  fit::FitOptions options = arguments.options;
  options.team = launch.team;
  options.interrupted = StopSignals::have_come;
  if (arguments.resume && fs::exists(checkpoint_path(arguments)))
    options.resume = checkpoint_path(arguments);
  // Other machines need not have the output's folder.
  const fs::path beside_output = fs::absolute(arguments.output).parent_path();
  if (options.scratch.empty() && fs::is_directory(beside_output)) options.scratch = beside_output;
  return options;
}

void print_inputs(const Context& context, const Inputs& inputs, const FitArguments& arguments,
                  const fit::FitOptions& options) {
  const auto held_out = std::ranges::count_if(inputs.capture.photos, &scene::Photo::held_out);
  fmt::print("Device: {}{}\nInput: {} triangles, {} photos to fit, {} held out\n",
             context.description(),
             options.team.size > 1 ? fmt::format(", on each of {} ranks", options.team.size) : "",
             inputs.mesh.triangle_count(), std::ssize(inputs.capture.photos) - held_out, held_out);
  for (const scene::SkippedPhoto& photo : inputs.capture.skipped)
    complain("skipped " + photo.reason);
  const fs::path checkpoint = checkpoint_path(arguments);
  if (arguments.resume && options.resume.empty())
    fmt::print("Note: there is no {}, so the fit starts from the beginning\n", checkpoint.string());
  if (!arguments.resume && fs::exists(checkpoint))
    fmt::print("Note: {} may be replaced; --resume would go on from it\n", checkpoint.string());
  std::fflush(stdout);
}

void print_start(const fit::Optimizer& optimizer) {
  const fit::AtlasSummary& atlas = optimizer.atlas();
  fmt::print("Texture: {0} x {0}{1}, {2} charts, {3}\n", atlas.size,
             atlas.pages > 1 ? fmt::format(", {} pages", atlas.pages) : "", atlas.charts,
             atlas.unwrapped ? "newly unwrapped" : "the mesh's own UVs");
  if (atlas.faces_without_uv_area > 0 && !atlas.unwrapped) {
    fmt::print("Note: {} faces have no UV area; {} of them got room of their own{}\n",
               atlas.faces_without_uv_area, atlas.faces_given_room,
               atlas.faces_given_room < atlas.faces_without_uv_area
                   ? " (--unwrap textures them all)"
                   : "");
  }
  if (!optimizer.options().resume.empty())
    fmt::print("Resuming after step {}\n", optimizer.steps_done());
  std::fflush(stdout);
}

void run_steps(fit::Optimizer& optimizer, Checkpoints& checkpoints) {
  ProgressBar bar("Fitting", optimizer.progress());
  try {
    while (!optimizer.done()) {
      optimizer.step();
      bar.update(optimizer.progress());
      checkpoints.save_if_due(optimizer);
    }
  } catch (const OutOfDeviceMemory&) {
    throw;  // It can strike in the middle of a change.
  } catch (const Error& error) {
    throw Error(error.what() + checkpoints.save_last(optimizer));
  }
}

}  // namespace

void run_fit(const FitArguments& arguments, const Launch& launch) {
  const bool leads = launch.team.rank == 0;
  if (leads) check_outputs(arguments);

  // A GPU takes about as long to start as the files take to read.
  const Stopwatch watch;
  Timings timings;
  auto device = std::async(std::launch::async, open_device, arguments.device, launch);
  const Context host = Context::cpu(threads_for(arguments.device, launch));
  Inputs inputs = load_inputs(host, arguments);
  const Context context = device.get().with_deterministic(arguments.deterministic);
  const fit::FitOptions options = options_for(arguments, launch);
  if (leads) print_inputs(context, inputs, arguments, options);
  timings.load = watch.seconds();

  std::optional<fit::Optimizer> optimizer;
  try {
    optimizer.emplace(context, std::move(inputs.mesh), inputs.capture, options);
  } catch (const scene::BadPhoto& error) {
    throw Error(error.what() + std::string(kSkipHint));
  }
  const StopSignals signals;
  if (!leads) {
    while (!optimizer->done()) optimizer->step();
    return;
  }
  scene::check_model_output(arguments.output, arguments.texture_type, optimizer->mesh());
  print_start(*optimizer);
  timings.prepare = watch.seconds() - timings.load;
  Checkpoints checkpoints(checkpoint_path(arguments), arguments.checkpoint_seconds,
                          !options.resume.empty());
  run_steps(*optimizer, checkpoints);
  timings.fit = watch.seconds() - timings.load - timings.prepare;

  const scene::Model model = optimizer->model(arguments.texture_type);
  std::optional<Report> report;
  if (!arguments.report.empty()) report = describe_fit(context, *optimizer);
  optimizer.reset();  // Its memory is for the scoring now.
  scene::StagedFiles files;
  auto staged = std::async(std::launch::async,
                           [&] { scene::stage_model(host, files, arguments.output, model); });
  const auto score = std::ranges::any_of(inputs.capture.photos, &scene::Photo::held_out)
                         ? fit::Renderer(context, model).score(inputs.capture)
                         : std::nullopt;
  staged.get();
  timings.finish = watch.seconds() - timings.load - timings.prepare - timings.fit;
  if (report) {
    files.add(arguments.report, finish_report(std::move(*report), score,
                                              arguments.deterministic ? nullptr : &timings));
  }
  files.commit();
  checkpoints.remove();

  fmt::print("Wrote {} in {:.1f} s\n", arguments.output.string(), watch.seconds());
  if (score) {
    fmt::print("Held-out PSNR: {:.2f} dB, or {:.2f} dB with exposure matched ({} photo{})\n",
               score->psnr, score->psnr_aligned, score->photos, score->photos == 1 ? "" : "s");
  }
}

}  // namespace mipgrad::cli
