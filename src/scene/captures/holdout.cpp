#include <mipgrad/scene/files.h>

#include "captures/photo_names.h"

namespace mipgrad::scene {
namespace {

/// Splits a line at separators, but not within quotes, and ends it at a comment.
std::vector<std::string_view> names_in(std::string_view line, std::string_view separators) {
  std::vector<std::string_view> names;
  while (!(line = trim(line)).empty() && line[0] != '#' && !line.starts_with("//")) {
    if (const std::size_t close = line.find(line[0], 1);
        (line[0] == '"' || line[0] == '\'') && close != std::string_view::npos) {
      names.push_back(line.substr(1, close - 1));
      line.remove_prefix(close + 1);
    } else if (line[0] == '[' || line[0] == ']' ||
               separators.find(line[0]) != std::string_view::npos) {
      line.remove_prefix(1);
    } else {
      const std::string_view name = line.substr(
          0, std::min({line.find_first_of(separators), line.find(" #"), line.find(']')}));
      names.push_back(trim(name));
      line.remove_prefix(name.size());
    }
  }
  return names;
}

}  // namespace

void hold_out(Listing& listing, const fs::path& list) {
  const PhotoNames names(listing.photos);
  const std::unordered_set<std::string> unlisted = unlisted_pictures(listing);
  const auto is_known = [&](std::string_view name) {
    return !names.find(name).empty() ||
           unlisted.contains(fold(written_path(name).filename().string()));
  };
  std::vector<std::string> unposed;
  const std::string contents = read_file(list);
  for (TextReader text(list, contents); text.next_line();) {
    // Names may have commas and spaces in them, so a line is split no more than it must be.
    std::vector<std::string_view> named{text.rest()};
    for (const char* separators : {"", ",;\t", ",;\t "}) {
      if (!std::ranges::all_of(named, is_known)) named = names_in(text.rest(), separators);
    }
    if (!std::ranges::all_of(named, is_known)) {
      named = names_in(text.rest(), ",;\t");
      text.fail("the capture has no photo " + quote(*std::ranges::find_if_not(named, is_known)));
    }
    for (const std::string_view name : named) {
      const std::vector<Photo*> photos = names.find(name);
      for (Photo* photo : photos) photo->held_out = true;
      if (photos.empty()) unposed.emplace_back(name);
    }
  }
  if (unposed.empty()) return;
  listing.capture.notes.push_back(fmt::format("{} of {} can't be scored, for want of a pose",
                                              list_some(unposed), list.filename().string()));
}

}  // namespace mipgrad::scene
