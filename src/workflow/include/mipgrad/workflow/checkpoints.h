// Saves and finds checkpoints so that no work in one is ever thrown away.
#pragma once

#include <mipgrad/workflow/inputs.h>

#include <map>

namespace mipgrad::workflow {

/// Where a run keeps its checkpoint: at the name given, or if another fit's is there, at that name
/// with ".2", ".3" and so on.
struct CheckpointPlace {
  std::filesystem::path path;
  /// Whether it holds one of this fit. Of several, it is the one that has come furthest.
  bool resumes = false;
  /// For each other checkpoint under those names, one line that says why it is of no use here.
  std::vector<std::string> others = {};
};

/// The checkpoints under those names, in order.
std::vector<std::filesystem::path> checkpoints_at(const std::filesystem::path& name);

CheckpointPlace find_checkpoint(const Context& host, const std::filesystem::path& name,
                                const Inputs& inputs, const fit::FitOptions& options);

/// Saves the checkpoints of one fit.
class CheckpointSaver {
 public:
  /// Call it if the optimizer has just resumed.
  void note_resumed(const fit::Optimizer& optimizer);

  /// A checkpoint at `path` is replaced only if it is of this fit and no further on. Any other is
  /// renamed to the next free number, and that name is returned.
  std::filesystem::path save(const fit::Optimizer& optimizer, const std::filesystem::path& path);

  /// Removes it, unless another run has saved there since.
  void remove(const std::filesystem::path& path) const;

 private:
  /// Spares reading a file through that this fit has written or read.
  struct Known {
    std::filesystem::file_time_type changed;
    std::uintmax_t bytes = 0;
    int steps = 0;
  };

  void note(const fit::Optimizer& optimizer, const std::filesystem::path& path);
  const Known* known(const std::filesystem::path& path) const;
  bool supersedes(const fit::Optimizer& optimizer, const std::filesystem::path& path) const;

  std::map<std::filesystem::path, Known> known_;
};

}  // namespace mipgrad::workflow
