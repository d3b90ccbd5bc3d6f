#pragma once

#include <future>

#include "file_dialog.h"
#include "filtering_tab.h"
#include "fitting_tab.h"
#include "pyramid_tab.h"
#include "window.h"

namespace mipgrad::viewer {

/// All that the window shows. The caller runs the frame loop, so a test can too.
/// It holds one image or model and one capture, and opening either leaves the other alone.
class Application {
 public:
  enum class Tab : std::uint8_t { filtering, pyramid, fitting };

  explicit Application(Window& window) : window_(window) {}

  // Whatever would end a fit that isn't saved asks the user first.

  /// Starts to read an image, a model, a capture, or a checkpoint of the capture that is open.
  void open(const std::filesystem::path& path) { open_source({{path}}); }
  /// The same, with options for a capture.
  void open_source(const FitSource& source);
  /// The demo's true model, and its capture behind it.
  void open_demo();
  /// The contents of one frame.
  void show();
  /// Ends the fit, and waits for its saves. Files that are being read don't matter any more.
  void finish() { fitting_.reset(); }

  bool has_quit() const { return has_quit_; }
  /// Protects the files of all that is open.
  workflow::Guard guard() const;
  bool loading() const { return loading_.valid() || !waiting_.empty(); }
  /// Whether a thread is yet to change what is shown.
  bool working() const { return loading() || (fitting_ && fitting_->session().status().busy); }
  /// Empty unless one is shown.
  const std::string& error() const { return error_; }
  Tab tab() const { return tab_; }
  /// What the Filtering and Pyramid tabs show, if anything.
  const Drawable* drawable() const;
  const FilteringTab& filtering() const { return filtering_; }
  const PyramidTab& pyramid() const { return pyramid_; }
  const FittingTab* fitting() const { return fitting_.get(); }

 private:
  struct Order {
    FitSource source;
    bool in_background = false;
    /// FitStatus::starts when the user let the present fit go.
    int starts = 0;
  };
  struct Loaded {
    std::optional<Subject> subject;
    std::unique_ptr<FitSession> session;
    workflow::Guard guard = {};
  };

  static Loaded load(const Context& context, const FitSource& source);

  FitSession* session() const { return fitting_ ? &fitting_->session() : nullptr; }
  int starts() const { return fitting_ ? session()->status().starts : 0; }
  void open_checkpoint(const std::filesystem::path& path);
  void advance_loading();
  void adopt(Loaded loaded, const Order& order);
  void quit();
  void show_question();
  void ask_to_save(DropQuestion::Saving saving, bool is_last);
  void take_keys();
  void show_bar();
  void show_error(ui::Rect& room);
  void show_tab(const ui::Rect& room);
  void show_source();
  void ask_to_open();

  Window& window_;
  Context context_ = Context::cpu();
  Renderer renderer_;
  FileDialog dialog_;
  DropQuestion question_;
  bool has_quit_ = false;
  Tab tab_ = Tab::filtering;
  std::string error_;

  std::unique_ptr<Drawable> opened_;
  workflow::Guard opened_guard_;
  bool shows_fit_ = false;
  FilteringTab filtering_;
  PyramidTab pyramid_{context_};
  std::unique_ptr<FittingTab> fitting_;

  std::deque<Order> waiting_;
  Order current_;
  std::future<Loaded> loading_;
  std::jthread loader_;
};

}  // namespace mipgrad::viewer
