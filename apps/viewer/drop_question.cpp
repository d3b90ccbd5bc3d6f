#include "drop_question.h"

#include "widgets.h"

namespace mipgrad::viewer {

using ui::px;

void DropQuestion::before(const FitSession* session, std::string cause,
                          std::function<void()> action) {
  if (session == nullptr || !session->status().has_unsaved_work()) return action();
  cause_ = std::move(cause);
  action_ = std::move(action);
  asks_ = true;
  awaits_save_ = false;
}

DropQuestion::Saving DropQuestion::show(const FitSession* session) {
  if (session == nullptr) return Saving::none;
  const FitStatus status = session->status();
  bool goes_on = awaits_save_ && !status.busy && !status.has_unsaved_work();
  awaits_save_ &= status.busy && !status.running;

  Saving saving = Saving::none;
  if (std::exchange(asks_, false)) ImGui::OpenPopup("drop");
  const bool was_open = ImGui::IsPopupOpen("drop");
  ui::dialog("drop", "This fit isn't saved", {px(500), 0}, [&] {
    if (!action_) return true;
    ui::text(fmt::format("{} ends it{}", cause_,
                         status.steps == 0 ? "."
                                           : fmt::format(", after {} step{}.", status.steps,
                                                         status.steps == 1 ? "" : "s")));
    ui::note("A checkpoint lets you go on later. An export keeps the model as it stands.");
    ImGui::Dummy(px(0, 4));
    if (ui::button("Save checkpoint…", px(150), true)) saving = Saving::checkpoint;
    ImGui::SameLine();
    if (ui::button("Export…", px(100))) saving = Saving::model;
    ImGui::SameLine();
    goes_on |= ui::button("Discard", px(100));
    ImGui::SameLine();
    return ui::button("Cancel", px(100)) || goes_on || saving != Saving::none;
  });
  if (goes_on && action_) std::exchange(action_, {})();
  const bool is_over = was_open && !ImGui::IsPopupOpen("drop") && saving == Saving::none;
  if (is_over) action_ = {};  // It may hold a whole capture.
  return saving;
}

}  // namespace mipgrad::viewer
