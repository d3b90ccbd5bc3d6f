#include <set>

#include "commands.h"
#include "console.h"
#include "progress_bar.h"

namespace mipgrad::cli {
namespace {

namespace fs = std::filesystem;

/// Each photo's name with .png for its extension, or after it if two would then be the same.
workflow::Outputs outputs_for(const scene::Capture& capture, const fs::path& output) {
  // A link to a folder that is yet to be made can't be created, but its target can.
  const fs::path folder = scene::follow_links((output / "").parent_path()).back();
  std::set<std::string> distinct;
  for (const scene::Photo& photo : capture.photos)
    distinct.insert(fs::path(photo.name).replace_extension().generic_string());
  workflow::Outputs outputs;
  for (const scene::Photo& photo : capture.photos) {
    const fs::path name = distinct.size() == capture.photos.size()
                              ? fs::path(photo.name).replace_extension(".png")
                              : fs::path(photo.name + ".png");
    outputs.push_back({folder / name, "the render", workflow::Output::Kind::render});
  }
  return outputs;
}

}  // namespace

void run_render(const RenderArguments& arguments) {
  const Context host = workflow::open_host(arguments.device);
  const auto [model, capture, guard, notes] =
      workflow::load_render_inputs(host, arguments.model, arguments.capture, arguments.textures);
  const workflow::Outputs outputs = outputs_for(capture, arguments.output);
  guard.check(outputs);
  const workflow::OpenedDevice device = workflow::open_device(arguments.device);
  say_device(device);
  for (const std::string& note : notes) say("Note: {}", note);
  for (const scene::SkippedPhoto& photo : capture.skipped) complain("skipped " + photo.reason);

  fit::Renderer renderer(device.context, model);
  scene::StagedFiles files;
  {
    ProgressBar bar("Rendering");
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const fs::path& path = outputs[i].path;
      std::error_code error;
      fs::create_directories(path.parent_path(), error);
      if (error) throw Error(path.parent_path().string() + ": " + error.message());
      if (i == 0) scene::check_writable(path);
      files.add(path,
                scene::encode_image(host, renderer.render(scene::camera_of(capture.photos[i]))));
      bar.update((i + 1.0) / outputs.size());
    }
  }
  files.commit();
  say("Wrote {} images to {}", outputs.size(), arguments.output.string());
}

}  // namespace mipgrad::cli
