#include "report.h"

#include <nlohmann/json.hpp>

namespace mipgrad::cli {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const scene::Photo& photo, const fit::PhotoState& state) {
  Json entry{{"name", photo.name}, {"held_out", photo.held_out}};
  if (photo.held_out) return entry;
  entry.update({{"gain", {state.gain.x, state.gain.y, state.gain.z}},
                {"pose_change", {{"degrees", state.turn_degrees}, {"distance", state.shift}}},
                {"warp_pixels", state.warp_pixels},
                {"blur_pixels", state.blur_pixels},
                {"rejected", state.rejected},
                {"error", state.error},
                {"pixels", state.pixels}});
  return entry;
}

}  // namespace

std::string make_report(const Context& context, const fit::Optimizer& optimizer,
                        const std::optional<fit::Score>& score, const Timings& timings) {
  const fit::AtlasSummary& atlas = optimizer.atlas();
  Json report{{"version", 1},
              {"device", context.description()},
              {"atlas",
               {{"size", atlas.size},
                {"pages", atlas.pages},
                {"charts", atlas.charts},
                {"unwrapped", atlas.unwrapped},
                {"faces_without_uv_area", atlas.faces_without_uv_area},
                {"faces_given_room", atlas.faces_given_room}}},
              {"coverage", optimizer.surface_seen()},
              {"held_out", nullptr},
              {"timings",
               {{"load", timings.load},
                {"prepare", timings.prepare},
                {"fit", timings.fit},
                {"finish", timings.finish}}},
              {"photos", Json::array()}};
  if (score)
    report["held_out"] = {
        {"photos", score->photos}, {"psnr", score->psnr}, {"psnr_aligned", score->psnr_aligned}};
  const std::vector<scene::Photo>& photos = optimizer.capture().photos;
  for (int i = 0; i < std::ssize(photos); ++i)
    report["photos"].push_back(describe(photos[i], optimizer.photo_state(i)));
  // File names need not be UTF-8.
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace mipgrad::cli
