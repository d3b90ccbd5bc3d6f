#include "arguments.h"

#include <CLI/CLI.hpp>

#include "file_dialog.h"

namespace mipgrad::viewer {

Arguments parse_arguments(int count, char** words) {
  Arguments arguments;
  CLI::App parser("See what the sampler reads, and watch a fit converge. ? lists the keys.",
                  "mipgrad-view");
  parser.set_version_flag("--version", MIPGRAD_VERSION);
  parser
      .add_option("input", arguments.input,
                  "An image, a textured model or a capture. Without it, the demo scene")
      ->type_name("PATH");
  parser.add_option("--mesh", arguments.mesh, "The mesh to fit, if not the capture's own")
      ->type_name("FILE");
  parser.add_option("--screenshot", arguments.screenshot, "Save the whole window, and exit")
      ->type_name("FILE.png");
  try {
    parser.parse(count, words);
    const Kind kind = kind_of(arguments.input);
    if (!arguments.mesh.empty() &&
        (arguments.input.empty() || kind == Kind::image || kind == Kind::model)) {
      throw CLI::ValidationError("--mesh", "it goes with a capture");
    }
    if (parser.count("--screenshot") > 0 &&
        !CLI::detail::to_lower(arguments.screenshot).ends_with(".png")) {
      throw CLI::ValidationError("--screenshot", "the name must end in .png");
    }
  } catch (const CLI::ParseError& failure) {
    std::exit(parser.exit(failure) == 0 ? 0 : 2);
  }
  return arguments;
}

}  // namespace mipgrad::viewer
