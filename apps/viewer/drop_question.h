#pragma once

#include <functional>
#include <string>

#include "fit_session.h"

namespace mipgrad::viewer {

/// Asks the user before something ends a fit whose work isn't saved.
class DropQuestion {
 public:
  enum class Saving : std::uint8_t { none, checkpoint, model };

  /// Does `action` now if that loses nothing, and otherwise once the user has discarded or saved
  /// the fit. `cause` is such as "Quitting". `session` may be null.
  void before(const FitSession* session, std::string cause, std::function<void()> action);

  /// Call it every frame. Returns what the user wants a file dialog for.
  Saving show(const FitSession* session);
  /// Call it once that save has been requested. The action follows if it succeeds.
  void await_save() { awaits_save_ = true; }

 private:
  std::string cause_;
  std::function<void()> action_;
  bool asks_ = false, awaits_save_ = false;
};

}  // namespace mipgrad::viewer
