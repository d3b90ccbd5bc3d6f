#include <mipgrad/scene/files.h>
#include <platform/process.h>

#include <cstdlib>

#include "application.h"
#include "arguments.h"

namespace mipgrad::viewer {
namespace {

void save_screenshot(Window& window, Application& application, const std::filesystem::path& path) {
  const auto contents = [&] { application.show(); };
  for (window.frame(contents); application.working(); window.frame(contents)) window.wait();
  if (!application.error().empty()) throw Error(application.error());
  application.guard().check({{path, "the screenshot"}});
  // Dear ImGui sizes tables and scroll bars from the frames before.
  for (int i = 0; i < 2; ++i) window.frame(contents);
  scene::save_image(Context::cpu(), path, window.screenshot(contents));
}

void run(const Arguments& arguments) {
  if (!arguments.screenshot.empty()) scene::check_writable(arguments.screenshot);
  Window window;
  Application application(window);
  arguments.input.empty()
      ? application.open_demo()
      : application.open_source(
            {{arguments.input,
              arguments.mesh,
              {arguments.holdout, arguments.masks, false, arguments.skip_bad_photos},
              arguments.textures,
              arguments.force},
             arguments.resume});
  if (!arguments.screenshot.empty())
    return save_screenshot(window, application, arguments.screenshot);

  const auto contents = [&] { application.show(); };
  for (window.frame(contents); !application.has_quit(); window.frame(contents)) window.wait();
  window.hide();
  application.finish();
  // Reading a large capture can't be interrupted, and nobody is waiting for it.
  if (application.loading()) std::quick_exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace mipgrad::viewer

int main(int count, char** words) {
  mipgrad::platform::prepare_output();
  try {
    mipgrad::viewer::run(mipgrad::viewer::parse_arguments(count, words));
    return EXIT_SUCCESS;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "mipgrad-view: %s\n", failure.what());
    return EXIT_FAILURE;
  }
}
