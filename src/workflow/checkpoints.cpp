#include <mipgrad/workflow/checkpoints.h>
#include <platform/files.h>

#include <charconv>

namespace mipgrad::workflow {
namespace {

namespace fs = std::filesystem;

fs::path next_free_name(const fs::path& name) {
  for (int number = 2;; ++number) {
    fs::path path = name.string() + "." + std::to_string(number);
    std::error_code absent;
    if (!fs::exists(fs::symlink_status(path, absent))) return path;
  }
}

}  // namespace

std::vector<fs::path> checkpoints_at(const fs::path& name) {
  std::map<unsigned, fs::path> by_number{{0, name}};
  std::error_code error;
  for (fs::directory_iterator entry(fs::absolute(name).parent_path(), error), end; entry != end;
       entry.increment(error)) {
    const std::string ending = entry->path().extension().string();
    if (entry->path().stem() != name.filename() || ending.empty()) continue;
    unsigned number = 0;
    const char* const last = ending.data() + ending.size();
    if (std::from_chars(ending.data() + 1, last, number).ptr == last)
      by_number.emplace(number, name.string() + ending);
  }
  std::vector<fs::path> paths;
  for (const auto& [number, path] : by_number) {
    if (fit::is_checkpoint(path)) paths.push_back(path);
  }
  return paths;
}

CheckpointPlace find_checkpoint(const Context& host, const fs::path& name, const Inputs& inputs,
                                const fit::FitOptions& options) {
  CheckpointPlace place{fit::is_checkpoint(name) ? next_free_name(name) : name};
  int furthest = -1;
  for (const fs::path& path : checkpoints_at(name)) {
    try {
      const int steps = fit::steps_in_checkpoint(path, host, inputs.mesh, inputs.capture, options);
      if (steps <= furthest) continue;
      furthest = steps;
      place.path = path;
      place.resumes = true;
    } catch (const Error& difference) {
      place.others.emplace_back(difference.what());
    }
  }
  return place;
}

void CheckpointSaver::note_resumed(const fit::Optimizer& optimizer) {
  if (!optimizer.options().resume.empty()) note(optimizer, optimizer.options().resume);
}

fs::path CheckpointSaver::save(const fit::Optimizer& optimizer, const fs::path& path) {
  const fs::path target = scene::follow_links(path).back();
  fs::path kept;
  std::error_code error;
  if (fit::is_checkpoint(path) && !supersedes(optimizer, path)) {
    kept = next_free_name(target);
    fs::rename(target, kept, error);
    if (error) platform::throw_file_error(path, "keep the checkpoint that is there", error);
  }
  try {
    optimizer.save_checkpoint(path);
  } catch (...) {
    if (!kept.empty()) fs::rename(kept, target, error);
    throw;
  }
  note(optimizer, path);
  return kept;
}

void CheckpointSaver::remove(const fs::path& path) const {
  std::error_code ignored;
  if (known(path) != nullptr) fs::remove(scene::follow_links(path).back(), ignored);
}

void CheckpointSaver::note(const fit::Optimizer& optimizer, const fs::path& path) {
  std::error_code gone;
  known_[path] = {fs::last_write_time(path, gone), fs::file_size(path, gone),
                  optimizer.steps_done()};
}

const CheckpointSaver::Known* CheckpointSaver::known(const fs::path& path) const {
  const auto found = known_.find(path);
  std::error_code gone;
  const bool is_unchanged = found != known_.end() &&
                            found->second.changed == fs::last_write_time(path, gone) &&
                            found->second.bytes == fs::file_size(path, gone);
  return is_unchanged ? &found->second : nullptr;
}

bool CheckpointSaver::supersedes(const fit::Optimizer& optimizer, const fs::path& path) const {
  try {
    const Known* own = known(path);
    return (own ? own->steps : optimizer.steps_in_checkpoint(path)) <= optimizer.steps_done();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace mipgrad::workflow
