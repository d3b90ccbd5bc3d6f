#include <mipgrad/scene/files.h>
#include <platform/file_system.h>
#include <runtime/large_vector.h>

#include "io/input.h"

namespace mipgrad::scene {

std::string read_file(const fs::path& path) {
  platform::InputFile file(path);
  // A pipe has no size. The spare byte lets the read that finds the end go without growing.
  std::string contents;
  assign_large(contents, file.size() + 1);
  for (std::size_t size = 0;;) {
    if (size == contents.size()) contents.resize(2 * size);
    const std::size_t count = file.read(std::span(contents).subspan(size));
    if (count == 0) {
      contents.resize(size);
      return contents;
    }
    size += count;
  }
}

std::vector<fs::path> follow_links(const fs::path& path) {
  constexpr std::size_t most_links = 40;
  std::vector<fs::path> names{path};
  while (names.size() <= most_links) {
    const std::optional<fs::path> target = platform::link_target(names.back());
    if (!target) break;
    names.push_back(names.back().parent_path() / *target);
  }
  return names;
}

}  // namespace mipgrad::scene
