// The rasterizer and the optimizer. mipgrad/fitting.py keeps other threads out while one runs.
#include <mipgrad/fit/optimizer.h>
#include <nanobind/stl/filesystem.h>

#include "arrays.h"
#include "module.h"

namespace mipgrad::python {
namespace {

using fit::FitOptions;
using fit::Optimizer;
using fit::PhotoModel;
using fit::PhotoState;

/// `own` is the rasterizer's context, and `caller` that of the outputs: uv, jacobian and mask.
void rasterize(fit::Rasterizer& rasterizer, const fit::Camera& camera, const Context& own,
               const Context& caller, const Arrays& outputs) {
  const Call call("rasterize", caller);
  const fit::GBuffer buffer = rasterizer.rasterize(camera);
  own.synchronize();
  copy(caller, buffer.uv, call.view("uv", outputs.at(0)));
  copy(caller, buffer.jacobian, call.view("jacobian", outputs.at(1)));
  copy(caller, buffer.mask, call.view("mask", outputs.at(2)));
  caller.synchronize();
}

Floats stacked_texture(const Optimizer& optimizer, const Context& host) {
  std::vector<float> texels;
  {
    const nb::gil_scoped_release released;
    for (const scene::Image& page : optimizer.model(scene::SampleType::linear_float).textures) {
      const std::vector<float> rgb = scene::to_linear_rgb(host, page);
      texels.insert(texels.end(), rgb.begin(), rgb.end());
    }
  }
  const std::size_t size = optimizer.atlas().size;
  return to_numpy(std::move(texels), {1, optimizer.atlas().pages * size, size, 3});
}

void bind_results(nb::module_& module) {
  nb::class_<fit::Score>(module, "Score")
      .def_ro("psnr", &fit::Score::psnr)
      .def_ro("psnr_aligned", &fit::Score::psnr_aligned)
      .def_ro("photos", &fit::Score::photos);
  nb::class_<PhotoState>(module, "PhotoState")
      .def_ro("camera", &PhotoState::camera)
      .def_prop_ro("gain",
                   [](const PhotoState& s) { return nb::make_tuple(s.gain.x, s.gain.y, s.gain.z); })
      .def_ro("blur_pixels", &PhotoState::blur_pixels)
      .def_ro("rejected", &PhotoState::rejected)
      .def_ro("error", &PhotoState::error);
}

void bind_optimizer(nb::module_& module) {
  nb::class_<PhotoModel>(module, "PhotoModel")
      .def(nb::init<>())
      .def_rw("gain", &PhotoModel::gain)
      .def_rw("gain_field", &PhotoModel::gain_field)
      .def_rw("pose", &PhotoModel::pose)
      .def_rw("warp", &PhotoModel::warp)
      .def_rw("blur", &PhotoModel::blur)
      .def_rw("coarse_to_fine", &PhotoModel::coarse_to_fine)
      .def_rw("rejection", &PhotoModel::rejection)
      .def_rw("confidence", &PhotoModel::confidence)
      .def_rw("masks", &PhotoModel::masks);
  nb::class_<FitOptions>(module, "FitOptions")
      .def(nb::init<>())
      .def_rw("size", &FitOptions::size)
      .def_rw("unwrap", &FitOptions::unwrap)
      .def_rw("photo_model", &FitOptions::photo_model)
      .def_rw("pages", &FitOptions::pages)
      .def_rw("udim", &FitOptions::udim)
      .def_rw("memory", &FitOptions::memory)
      .def_rw("gpu_memory", &FitOptions::gpu_memory)
      .def_rw("scratch", &FitOptions::scratch)
      .def_rw("resume", &FitOptions::resume);
  nb::class_<Optimizer>(module, "Optimizer")
      .def(
          "__init__",
          [](Optimizer* self, const Context& context, const scene::Mesh& mesh,
             const scene::Capture& capture, const FitOptions& options, bool deterministic) {
            new (self) Optimizer(context.with_deterministic(deterministic), mesh, capture, options);
          },
          WithoutGil())
      .def("save_checkpoint", &Optimizer::save_checkpoint, WithoutGil())
      .def("step", &Optimizer::step, WithoutGil())
      .def("steps_done", &Optimizer::steps_done)
      .def("steps_planned", &Optimizer::steps_planned)
      .def("mesh", &Optimizer::mesh)
      .def("texture", stacked_texture)
      .def("photo_state", &Optimizer::photo_state, WithoutGil())
      .def("held_out_score", &Optimizer::held_out_score, WithoutGil())
      .def(
          "save",
          [](const Optimizer& optimizer, const Context& host, const std::filesystem::path& path) {
            scene::save_model(host, path, optimizer.model());
          },
          WithoutGil());
}

}  // namespace

void bind_fit(nb::module_& module) {
  nb::class_<fit::Rasterizer>(module, "Rasterizer")
      .def(nb::init<const Context&, const scene::Mesh&>(), WithoutGil())
      .def("rasterize", rasterize, WithoutGil());
  bind_results(module);
  bind_optimizer(module);
}

}  // namespace mipgrad::python
