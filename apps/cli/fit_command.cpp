#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "commands.h"
#include "progress_bar.h"
#include "report.h"

namespace mipgrad::cli {
namespace {

void print_atlas(const fit::AtlasSummary& atlas) {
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
}

}  // namespace

void run_fit(const FitArguments& arguments) {
  scene::check_model_output(arguments.output, arguments.texture_type);
  if (!arguments.report.empty()) scene::check_writable(arguments.report);

  // A GPU takes about as long to start as the files take to read.
  const Stopwatch watch;
  Timings timings;
  auto device = std::async(std::launch::async, open_device, arguments.device);
  const Context host = Context::cpu(arguments.device.threads);
  scene::Capture capture = scene::load_capture(host, arguments.capture, arguments.capture_options);
  const std::filesystem::path mesh_path = arguments.mesh.empty() ? capture.mesh : arguments.mesh;
  if (mesh_path.empty()) {
    throw Error(capture.folder.string() +
                ": no mesh.obj, mesh.ply or mesh.glb: name one with --mesh");
  }
  for (const std::filesystem::path& output : {arguments.output, arguments.report}) {
    std::error_code absent;
    if (std::filesystem::equivalent(output, mesh_path, absent))
      throw Error(output.string() + ": is the input mesh: choose another name for the output");
  }
  scene::Mesh mesh = scene::load_mesh(mesh_path);
  scene::choose_frame(host, capture, mesh);
  const Context context = device.get();
  const auto held_out = std::ranges::count_if(capture.photos, &scene::Photo::held_out);
  fmt::print("Device: {}\nInput: {} triangles, {} photos to fit, {} held out\n",
             context.description(), mesh.triangle_count(), std::ssize(capture.photos) - held_out,
             held_out);
  std::fflush(stdout);
  timings.load = watch.seconds();

  fit::Optimizer optimizer(context, std::move(mesh), std::move(capture), arguments.options);
  print_atlas(optimizer.atlas());
  timings.prepare = watch.seconds() - timings.load;
  for (ProgressBar bar("Fitting"); !optimizer.done(); bar.update(optimizer.progress()))
    optimizer.step();
  timings.fit = watch.seconds() - timings.load - timings.prepare;

  const scene::Model model = optimizer.model(arguments.texture_type);
  scene::StagedFiles files;
  auto staged = std::async(std::launch::async,
                           [&] { scene::stage_model(host, files, arguments.output, model); });
  const auto score =
      held_out > 0 ? fit::Renderer(context, model).score(optimizer.capture()) : std::nullopt;
  staged.get();
  timings.finish = watch.seconds() - timings.load - timings.prepare - timings.fit;
  if (!arguments.report.empty())
    files.add(arguments.report, make_report(context, optimizer, score, timings));
  files.commit();

  fmt::print("Wrote {} in {:.1f} s\n", arguments.output.string(), watch.seconds());
  if (score) {
    fmt::print("Held-out PSNR: {:.2f} dB, or {:.2f} dB with exposure matched ({} photo{})\n",
               score->psnr, score->psnr_aligned, score->photos, score->photos == 1 ? "" : "s");
  }
}

}  // namespace mipgrad::cli
