#include <fmt/core.h>

#include <set>

#include "commands.h"
#include "progress_bar.h"

namespace mipgrad::cli {
namespace {

namespace fs = std::filesystem;

/// Each photo's name with .png for its extension, or after it if two would then be the same.
std::vector<fs::path> output_paths(const scene::Capture& capture, const fs::path& folder) {
  std::vector<fs::path> paths;
  std::set<fs::path> inputs;
  for (const scene::Photo& photo : capture.photos) {
    paths.push_back(folder / fs::path(photo.name).replace_extension(".png"));
    inputs.insert(fs::weakly_canonical(photo.path));
  }
  const bool distinct = std::set(paths.begin(), paths.end()).size() == paths.size();
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (!distinct) paths[i] = folder / (capture.photos[i].name + ".png");
    if (inputs.contains(fs::weakly_canonical(paths[i]))) {
      throw Error(paths[i].string() +
                  ": is one of the capture's photos: render into another folder");
    }
  }
  return paths;
}

}  // namespace

void run_render(const RenderArguments& arguments) {
  const Context host = Context::cpu(arguments.device.threads);
  const scene::Model model = scene::load_model(arguments.model);
  scene::Capture capture = scene::load_capture(host, arguments.capture,
                                               {.holdout = {}, .masks = {}, .cameras_only = true});
  scene::choose_frame(host, capture, model.mesh);
  const std::vector<fs::path> paths = output_paths(capture, arguments.output);
  const Context context = open_device(arguments.device);
  fmt::print("Device: {}\n", context.description());

  fit::Renderer renderer(context, model);
  scene::StagedFiles files;
  {
    ProgressBar bar("Rendering");
    for (std::size_t i = 0; i < paths.size(); ++i) {
      std::error_code error;
      fs::create_directories(paths[i].parent_path(), error);
      if (error) throw Error(paths[i].parent_path().string() + ": " + error.message());
      files.add(paths[i],
                scene::encode_image(host, renderer.render(fit::camera_of(capture.photos[i]))));
      bar.update((i + 1.0) / paths.size());
    }
  }
  files.commit();
  fmt::print("Wrote {} images to {}\n", paths.size(), arguments.output.string());
}

}  // namespace mipgrad::cli
