#pragma once

#include "camera_marks.h"
#include "drop_question.h"
#include "photo_panel.h"

namespace mipgrad::viewer {

/// One capture's fit: its controls, the model as it stands, the plots and the photos.
class FittingTab {
 public:
  enum class Request : std::uint8_t {
    none,
    export_model,
    choose_mesh,
    open_checkpoint,
    save_checkpoint
  };

  explicit FittingTab(std::unique_ptr<FitSession> session);

  /// Takes over what the worker has found. Call it every frame, shown or not.
  void update();
  /// Returns what the user wants a file dialog for.
  Request show(const ui::Rect& place, Renderer& renderer, DropQuestion& question);

  FitSession& session() const { return *session_; }
  const scene::Capture& capture() const { return session_->capture(); }
  const FitStatus& status() const { return status_; }
  const Drawable& model() const { return *model_; }
  const PhotoPanel& photos() const { return photos_; }

 private:
  enum class Mode : std::uint8_t { model, coverage, photo };

  Request show_controls(DropQuestion& question);
  void show_progress() const;
  Request show_options(DropQuestion& question);
  void show_middle(const ui::Rect& place, Renderer& renderer);
  void show_scene(const ui::Rect& place, Renderer& renderer);
  void show_plots(const ui::Rect& place) const;

  std::unique_ptr<FitSession> session_;
  FitStatus status_;
  fit::FitOptions options_;
  std::unique_ptr<Drawable> model_, coverage_;
  std::pair<int, bool> watched_{-1, false};

  Mode mode_ = Mode::model;
  CameraPlaces cameras_ = CameraPlaces::near;
  Viewport viewport_{0.76F, 0.06F};  // Cameras mostly stand around and above the subject.
  Layer layer_, shading_;
  Picture picture_;
  PhotoPanel photos_;
};

}  // namespace mipgrad::viewer
