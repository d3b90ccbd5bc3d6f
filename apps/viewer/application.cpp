#include "application.h"

#include <GLFW/glfw3.h>
#include <platform/process.h>

namespace mipgrad::viewer {
namespace {

namespace fs = std::filesystem;
using ui::px;

constexpr std::array<std::array<const char*, 2>, 25> kHelp{{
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
    {"V", "Visibility gradients"},
    {"[ and ]", "Finer or coarser level"},
    {"Fitting", nullptr},
    {"Click", "Show the photos that see a spot"},
    {"Space", "Start or pause"},
    {"Full stop", "One step"},
    {"C, P", "Coverage, photo"},
    {"Up, Down", "Previous or next photo"},
    {"Ctrl+E", "Export"},
    {"Ctrl+S", "Save a checkpoint"},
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

void Application::open_source(const FitSource& source) {
  const Kind kind = kind_of(source.inputs.capture);
  if (kind == Kind::checkpoint) return open_checkpoint(source.inputs.capture);
  question_.before(kind == Kind::capture ? session() : nullptr, "Opening a capture",
                   [this, source] {
                     error_.clear();
                     waiting_ = {{source, false, starts()}};
                   });
}

void Application::open_checkpoint(const fs::path& path) {
  if (!fitting_) {
    error_ = path.string() + ": is a checkpoint: open its capture first, or pass it with --resume";
    return;
  }
  question_.before(session(), "Opening a checkpoint", [this, path] {
    error_.clear();
    tab_ = Tab::fitting;
    session()->resume(path);
  });
}

void Application::open_demo() {
  question_.before(session(), "Opening the demo", [this] {
    const fs::path demo =
        (platform::program_path().parent_path() / MIPGRAD_DEMO_FROM_PROGRAM).lexically_normal();
    open(demo / "truth.obj");
    waiting_.push_back({{{demo}}, true, starts()});
  });
}

void Application::quit() {
  question_.before(session(), "Quitting", [this] { has_quit_ = true; });
}

workflow::Guard Application::guard() const {
  workflow::Guard guard = opened_guard_;
  if (fitting_) guard.protect(session()->inputs().guard);
  return guard;
}

Application::Loaded Application::load(const Context& context, const FitSource& source) {
  const fs::path& path = source.inputs.capture;
  const Kind kind = kind_of(path);
  if (kind == Kind::capture) return {{}, std::make_unique<FitSession>(source, Window::wake)};
  Loaded loaded;
  if (kind == Kind::model) {
    loaded.subject = load_model_subject(context, path, source.inputs.textures);
    loaded.guard.protect_mesh(path);
  } else {
    loaded.subject = load_image_subject(context, path);
    loaded.guard.protect_file(path, "the input image");
  }
  return loaded;
}

void Application::advance_loading() {
  if (loading_.valid() && loading_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    const auto loaded = std::make_shared<Loaded>(loading_.get());
    // The user may have set the old fit going while the new one was read.
    const bool asks_again = loaded->session && starts() != current_.starts;
    question_.before(asks_again ? session() : nullptr, "Opening a capture",
                     [this, loaded, order = current_] { adopt(std::move(*loaded), order); });
  }
  if (loading_.valid() || waiting_.empty()) return;
  current_ = waiting_.front();
  waiting_.pop_front();
  std::packaged_task<Loaded()> task(
      [source = current_.source, context = context_] { return load(context, source); });
  loading_ = task.get_future();
  loader_ = std::jthread([task = std::move(task)]() mutable {
    task();
    Window::wake();
  });
}

void Application::adopt(Loaded loaded, const Order& order) {
  const fs::path& path = order.source.inputs.capture;
  try {
    if (loaded.subject) {
      opened_ = std::make_unique<Drawable>(std::move(*loaded.subject));
      opened_guard_ = loaded.guard;
    } else {
      fitting_ = std::make_unique<FittingTab>(std::move(loaded.session));
      question_ = {};  // It was about the old fit.
    }
  } catch (const Error& failure) {  // OpenGL's, which doesn't know the file.
    error_ = path.string() + ": " + failure.what();
    return;
  }
  if (order.in_background) return;
  shows_fit_ = !loaded.subject;
  if (shows_fit_ || tab_ == Tab::fitting) tab_ = shows_fit_ ? Tab::fitting : Tab::filtering;
  window_.set_title(short_name(path) + " – mipgrad");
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

  if (window_.take_close_request()) quit();
  take_keys();
  const glm::vec2 whole = ImGui::GetIO().DisplaySize;
  ui::Rect room{px(0, 49), glm::max(whole - px(0, 49), 1.0F)};
  ui::panel(
      "bar", {{0, 0}, {whole.x, px(48)}}, [&] { show_bar(); }, false);
  if (!error_.empty()) show_error(room);
  show_tab(room);
  show_question();
  dialog_.show();
}

void Application::show_question() {
  const DropQuestion::Saving saving = question_.show(session());
  if (saving != DropQuestion::Saving::none) ask_to_save(saving, true);
}

void Application::ask_to_save(DropQuestion::Saving saving, bool is_last) {
  const bool exports = saving == DropQuestion::Saving::model;
  dialog_.ask(exports ? FileDialog::Purpose::export_model : FileDialog::Purpose::save_checkpoint,
              [this, exports, is_last, asked_for = session()](const fs::path& path) {
                if (session() != asked_for) return;
                if (is_last) session()->set_running(false);
                exports ? session()->export_model(path) : session()->save_checkpoint(path);
                if (is_last) question_.await_save();
              });
}

void Application::take_keys() {
  for (const Tab tab : {Tab::filtering, Tab::pyramid, Tab::fitting}) {
    if (ui::shortcut('1' + static_cast<int>(tab))) tab_ = tab;
  }
  if (ui::shortcut('O', true)) ask_to_open();
  if (ui::shortcut('Q', true)) quit();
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
    ui::text("Reading " + short_name(current_.source.inputs.capture) + "…", ui::kGold);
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
      const char* advice = tab_ == Tab::fitting
                               ? "Open a capture: a folder of photos, their cameras and a mesh."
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
  using Request = FittingTab::Request;
  const Request request = fitting_->show(room, renderer_, question_);
  if (request == Request::export_model) ask_to_save(DropQuestion::Saving::model, false);
  if (request == Request::save_checkpoint) ask_to_save(DropQuestion::Saving::checkpoint, false);
  if (request == Request::save_coverage) {
    dialog_.ask(FileDialog::Purpose::save_coverage,
                [this, asked_for = session()](const fs::path& path) {
                  if (session() == asked_for) session()->save_coverage(path);
                });
  }
  if (request == Request::open_checkpoint) {
    dialog_.ask(FileDialog::Purpose::open_checkpoint,
                [this](const fs::path& path) { open_checkpoint(path); });
  }
  if (request == Request::choose_mesh) {
    dialog_.set_folder(session()->capture().folder);
    dialog_.ask(FileDialog::Purpose::choose_mesh, [this](const fs::path& path) {
      workflow::InputChoice inputs = session()->source().inputs;
      inputs.mesh = path;
      open_source({inputs});
    });
  }
}

}  // namespace mipgrad::viewer
