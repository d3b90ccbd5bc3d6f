#include "application.h"

#include <GLFW/glfw3.h>

namespace mipgrad::viewer {
namespace {

namespace fs = std::filesystem;
using ui::px;

constexpr std::array<std::array<const char*, 2>, 22> kHelp{{
    {"Anywhere", nullptr},
    {"1, 2, 3", "Filtering, Pyramid, Fitting"},
    {"Ctrl+O", "Open. Or drop a file or a folder on the window"},
    {"Ctrl+plus, Ctrl+minus", "Larger or smaller text and controls"},
    {"Ctrl+Q", "Quit"},
    {"Moving", nullptr},
    {"Drag", "Orbit, or move a picture"},
    {"Right, middle or Shift+drag", "Pan"},
    {"Scroll", "Zoom"},
    {"Double-click", "Orbit about this point"},
    {"F", "Frame everything"},
    {"Filtering and Pyramid", nullptr},
    {"Click", "Inspect a pixel"},
    {"D, X", "Show the difference, swap the sides"},
    {"O", "Next overlay"},
    {"[ and ]", "Finer or coarser level"},
    {"Fitting", nullptr},
    {"Space", "Start or pause"},
    {"Full stop", "One step"},
    {"C, P", "Coverage, photo"},
    {"Up, Down", "Previous or next photo"},
    {"Ctrl+E", "Export"},
}};

bool asks_for_help() {
  return !ImGui::GetIO().WantTextInput && ImGui::GetIO().InputQueueCharacters.contains('?');
}

void show_help() {
  ui::dialog("keys", "Keys", {px(560), 0}, [] {
    for (const auto& [keys, action] : kHelp) {
      if (action == nullptr) {
        ui::heading(keys);
        continue;
      }
      ui::text(keys);
      ImGui::SameLine(px(210));
      ui::text(action, ui::kMuted);
    }
    ImGui::Dummy(px(0, 4));
    return ui::button("Close", px(100), true) || (asks_for_help() && !ImGui::IsWindowAppearing());
  });
}

std::string short_name(const fs::path& path) {
  const fs::path normal = path.lexically_normal();
  return normal.has_filename() ? normal.filename() : normal.parent_path().filename();
}

}  // namespace

void Application::open(const fs::path& path, const fs::path& mesh) {
  error_.clear();
  waiting_ = {{{path, mesh}}};
}

void Application::open_demo() {
  const fs::path program = fs::read_symlink("/proc/self/exe");
  const fs::path demo = (program.parent_path() / MIPGRAD_DEMO_FROM_PROGRAM).lexically_normal();
  open(demo / "truth.obj");
  waiting_.push_back({{demo, {}}, true});
}

void Application::advance_loading() {
  if (loading_.valid() && loading_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    adopt(loading_.get());
  }
  if (loading_.valid() || waiting_.empty()) return;
  current_ = waiting_.front();
  waiting_.pop_front();
  std::packaged_task<Loaded()> task([source = current_.source, context = context_]() -> Loaded {
    const Kind kind = kind_of(source.capture);
    if (kind == Kind::capture) return {{}, std::make_unique<FitSession>(source, Window::wake)};
    if (kind == Kind::model) return {load_model_subject(context, source.capture), {}};
    return {load_image_subject(context, source.capture), {}};
  });
  loading_ = task.get_future();
  loader_ = std::jthread([task = std::move(task)]() mutable {
    task();
    Window::wake();
  });
}

void Application::adopt(Loaded loaded) {
  try {
    if (loaded.subject) {
      opened_ = std::make_unique<Drawable>(std::move(*loaded.subject));
    } else {
      fitting_ = std::make_unique<FittingTab>(std::move(loaded.session));
    }
  } catch (const Error& failure) {  // OpenGL's, which doesn't know the file.
    throw Error(current_.source.capture.string() + ": " + failure.what());
  }
  if (current_.in_background) return;
  shows_fit_ = !loaded.subject;
  if (shows_fit_ || tab_ == Tab::fitting) tab_ = shows_fit_ ? Tab::fitting : Tab::filtering;
  window_.set_title(short_name(current_.source.capture) + " – mipgrad");
}

const Drawable* Application::drawable() const {
  return fitting_ && (shows_fit_ || !opened_) ? &fitting_->model() : opened_.get();
}

void Application::show() {
  if (const std::optional<fs::path> dropped = window_.take_dropped()) open(*dropped);
  try {
    advance_loading();
    if (fitting_) {
      fitting_->update();
      if (std::string failure = fitting_->session().take_error(); !failure.empty())
        error_ = failure;
    }
  } catch (const std::exception& failure) {
    error_ = failure.what();
    Window::wake();  // Another file may be waiting.
  }

  take_keys();
  const glm::vec2 whole = ImGui::GetIO().DisplaySize;
  ui::Rect room{px(0, 49), glm::max(whole - px(0, 49), 1.0F)};
  ui::panel(
      "bar", {{0, 0}, {whole.x, px(48)}}, [&] { show_bar(); }, false);
  if (!error_.empty()) show_error(room);
  show_tab(room);
  dialog_.show();
}

void Application::take_keys() {
  for (const Tab tab : {Tab::filtering, Tab::pyramid, Tab::fitting}) {
    if (ui::shortcut('1' + static_cast<int>(tab))) tab_ = tab;
  }
  if (ui::shortcut('O', true)) ask_to_open();
  if (ui::shortcut('Q', true)) window_.close();
  if (ui::shortcut('=', true) || ui::shortcut('+', true)) window_.zoom(1.25F);
  if (ui::shortcut('-', true)) window_.zoom(0.8F);
  if (ui::shortcut(GLFW_KEY_ESCAPE)) error_.clear();
}

void Application::ask_to_open() {
  dialog_.ask(FileDialog::Purpose::open, [this](const fs::path& path) { open(path); });
}

void Application::show_bar() {
  const glm::vec2 size = ImGui::GetWindowSize();
  ui::label({px(16), size.y / 2}, {0, 0.5F}, "mipgrad", ui::kGold, ui::shared().large);
  ImGui::SetCursorPos(px(128, 12));
  tab_ = Tab(
      ui::segments(static_cast<int>(tab_), std::array{"Filtering", "Pyramid", "Fitting"}, px(90)));

  ImGui::SameLine(0, px(20));
  if (loading_.valid()) {
    ui::text("Reading " + short_name(current_.source.capture) + "…", ui::kGold);
  } else if (tab_ == Tab::fitting && fitting_) {
    ui::text(short_name(fitting_->session().capture().folder), ui::kMuted);
  }

  ImGui::SetCursorPos({size.x - px(16 + 76 + 6 + 64 + 6 + 30), px(12)});
  if (ui::button("Open…", px(76))) ask_to_open();
  ImGui::SameLine();
  if (ui::button("Demo", px(64))) open_demo();
  ImGui::SameLine();
  const bool has_dialog = ImGui::IsPopupOpen("", ImGuiPopupFlags_AnyPopup);
  if (ui::button("?", px(30)) || (asks_for_help() && !has_dialog)) ImGui::OpenPopup("keys");
  show_help();
}

void Application::show_error(ui::Rect& room) {
  const float width = room.size.x - px(130);
  const float height =
      ImGui::CalcTextSize(error_.c_str(), nullptr, false, width - px(16)).y + px(28);
  ImGui::PushStyleColor(ImGuiCol_WindowBg, IM_COL32(104, 32, 36, 255));
  ui::panel(
      "error", {room.corner, {room.size.x, height}},
      [&] {
        ImGui::SetCursorPosY(px(14));
        ImGui::PushTextWrapPos(width);
        ui::text(error_);
        ImGui::PopTextWrapPos();
        ImGui::SetCursorPos({room.size.x - px(100), px(9)});
        if (ui::button("Dismiss", px(84))) error_.clear();
      },
      false);
  ImGui::PopStyleColor();
  room = {room.corner + glm::vec2(0, height), glm::max(room.size - glm::vec2(0, height), 1.0F)};
}

void Application::show_source() {
  const Subject& subject = drawable()->subject();
  ui::heading("Texture");
  if (opened_ && fitting_) {
    ui::choice("Source", shows_fit_, std::array{opened_->subject().name.c_str(), "The fit"});
  } else {
    ui::fact("Source", subject.name);
  }
  const glm::ivec2 size = size_of_level(subject.pages[0][0]);
  ui::note(fmt::format(
      "{} × {}{}, on {} triangles", size.x, size.y,
      subject.pages.size() > 1 ? fmt::format(" and {} more", subject.pages.size() - 1) : "",
      subject.geometry->vertices.size() / 3));
}

void Application::show_tab(const ui::Rect& room) {
  const Drawable* shown = drawable();
  if (tab_ == Tab::fitting ? !fitting_ : shown == nullptr) {
    return ui::canvas("empty", room, [&] {
      const char* advice =
          tab_ == Tab::fitting
              ? "Open a capture: a COLMAP folder or a transforms.json, with a mesh."
              : "Open an image, a model or a capture, or drop one here.";
      ui::label(room.center(), {0.5F, 0.5F}, loading() ? "Reading…" : advice, ui::kMuted,
                ui::shared().large);
    });
  }
  if (tab_ == Tab::filtering)
    return filtering_.show(room, renderer_, *shown, [&] { show_source(); });
  if (tab_ == Tab::pyramid) {
    return pyramid_.show(room, renderer_, *shown, filtering_.shot(room, *shown),
                         filtering_.sampling(1), [&] { show_source(); });
  }
  const FittingTab::Request request = fitting_->show(room, renderer_);
  if (request == FittingTab::Request::export_model) {
    dialog_.ask(FileDialog::Purpose::export_model,
                [this](const fs::path& path) { fitting_->session().export_model(path); });
  } else if (request == FittingTab::Request::choose_mesh) {
    dialog_.set_folder(fitting_->session().capture().folder);
    dialog_.ask(FileDialog::Purpose::choose_mesh,
                [this](const fs::path& path) { open(fitting_->session().source().capture, path); });
  }
}

}  // namespace mipgrad::viewer
