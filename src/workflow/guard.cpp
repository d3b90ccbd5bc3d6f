#include <fmt/core.h>
#include <mipgrad/fit/optimizer.h>
#include <mipgrad/workflow/guard.h>
#include <platform/files.h>

#include <algorithm>

#include "places.h"

namespace mipgrad::workflow {
namespace {

using enum Output::Kind;

[[noreturn]] void refuse(const Output& output, const std::string& fault) {
  const std::string remedy = output.kind == render ? "render into another folder"
                             : output.kind == companion
                                 ? "choose another name for the model"
                                 : fmt::format("choose another name for {}", output.role);
  platform::throw_file_error(output.path, fault + ": " + remedy);
}

/// The outputs, by each of the ways in which an input could meet one.
class Landings {
 public:
  /// Refuses two outputs in one place.
  Landings(const Outputs& outputs, Places& places) : places_(places) {
    // Some file systems ignore the letter case, which shows only once the files exist.
    std::map<std::pair<FolderKey, std::string>, const Output*> in_any_case;
    for (const Output& output : outputs) {
      const Place target = places.of_target(output.path);
      const Output* first =
          in_any_case.try_emplace({target.folder, lowercase(target.name)}, &output).first->second;
      if (first == &output && target.id)
        first = by_id_.try_emplace(*target.id, &output).first->second;
      if (first != &output)
        refuse(output, fmt::format("is also {} {}", first->role, first->path.string()));
      by_name_[{target.folder, target.name}] = &output;
      // A reader would find it under the name of each link on the way, too.
      for (const fs::path& name : scene::follow_links(output.path))
        by_folder_[places.folder(name.parent_path())].emplace(scene::search_key(name), &output);
    }
  }

  void keep_off(const scene::Sources::File& file) const {
    const Place place = places_.of_target(file.path);
    const auto named = by_name_.find({place.folder, place.name});
    const auto linked = place.id ? by_id_.find(*place.id) : by_id_.end();
    if (named == by_name_.end() && linked == by_id_.end()) return;
    refuse(*(named != by_name_.end() ? named->second : linked->second),
           fmt::format("{} {}", place.id ? "is" : "would later be read as", file.role));
  }

  void keep_off(const scene::Sources::Search& search) const {
    for (const fs::path& folder : search.folders) {
      const auto found = by_folder_.find(places_.folder(folder));
      if (found == by_folder_.end()) continue;
      for (const auto& [key, output] : found->second) {
        if (search.keys.contains(key))
          refuse(*output, fmt::format("could later be read as {}", search.role));
      }
    }
  }

 private:
  Places& places_;
  std::map<platform::FileId, const Output*> by_id_;
  std::map<std::pair<FolderKey, std::string>, const Output*> by_name_;
  std::map<FolderKey, std::map<std::string, const Output*>> by_folder_;
};

/// The files that each existing model refers to.
class Belongings {
 public:
  bool has(const fs::path& model, const fs::path& file) {
    const auto [entry, is_new] = files_.try_emplace(model);
    if (is_new) {
      for (const fs::path& path : scene::companions_of(model))
        entry->second.insert(platform::id_of(path));
    }
    return entry->second.contains(platform::id_of(file));
  }

 private:
  std::map<fs::path, std::set<std::optional<platform::FileId>>> files_;
};

void check_replaceable(const Output& output, Belongings& belongings) {
  std::error_code absent;
  if (!fs::exists(output.path, absent)) return;
  if (output.kind == checkpoint) {
    const bool is_empty = fs::file_size(output.path, absent) == 0;
    if (!is_empty && !fit::is_checkpoint(output.path)) refuse(output, "is not a checkpoint");
  } else if (fit::is_checkpoint(output.path)) {
    refuse(output, "is a checkpoint");
  } else if (output.kind == companion && !belongings.has(output.owner, output.path)) {
    refuse(output, fmt::format("exists, and is no part of a model {}", output.owner.string()));
  } else if (output.kind == render && !scene::is_own_rgba_png(output.path)) {
    refuse(output, "exists, and is not an earlier render");
  } else if (output.kind == picture && !scene::is_own_rgba_png(output.path)) {
    refuse(output, "exists, and is not a picture that mipgrad wrote");
  }
}

}  // namespace

Outputs model_outputs(const fs::path& path, scene::SampleType type, const scene::Pages& pages,
                      const scene::SaveOptions& options) {
  Outputs outputs{{path, "the model"}};
  for (const fs::path& file : scene::companions_for(path, type, pages, options))
    outputs.push_back({file, "the model's file", companion, path});
  return outputs;
}

Output checkpoint_output(const fs::path& path) { return {path, "the checkpoint", checkpoint}; }

void Guard::protect(scene::Sources sources) {
  sources_.push_back(std::make_shared<const scene::Sources>(std::move(sources)));
}

void Guard::protect(const Guard& other) {
  for (const auto& sources : other.sources_) {
    if (std::ranges::count(sources_, sources) == 0) sources_.push_back(sources);
  }
}

void Guard::protect_file(const fs::path& path, std::string_view role) {
  protect({{{fs::absolute(path), role}}, {}});
}

void Guard::protect_mesh(const fs::path& path) {
  scene::Sources sources{{{fs::absolute(path), "the input mesh"}}, {}};
  for (const fs::path& file : scene::companions_of(path))
    sources.files.push_back({file, "a file of the input mesh"});
  protect(std::move(sources));
}

std::vector<scene::Sources> Guard::sources() const {
  std::vector<scene::Sources> all;
  all.reserve(sources_.size());
  for (const auto& each : sources_) all.push_back(*each);
  return all;
}

void Guard::check(const Outputs& outputs) const {
  Places places;
  const Landings landings(outputs, places);
  for (const auto& sources : sources_) {
    for (const scene::Sources::File& file : sources->files) landings.keep_off(file);
  }
  for (const auto& sources : sources_) {
    for (const scene::Sources::Search& search : sources->searches) landings.keep_off(search);
  }
  // This also finishes a commit that was cut off, after which it is clear what belongs together.
  for (const Output& output : outputs) {
    if (output.kind != render) scene::check_writable(output.path);
  }
  Belongings belongings;
  for (const Output& output : outputs) check_replaceable(output, belongings);
}

}  // namespace mipgrad::workflow
