// What photos that see the same place say together.
//
// Moving each photo towards the texture, and the texture towards the photos, passes a correction
// along a chain of views one link a step. So the surface is cut into cells, a few patches wide, and
// the photos' gains and poses are first solved together with a factor and a slide of the texture in
// each cell. What the texture is about to take up is then removed from the measurements.
#pragma once

#include "pose_system.h"

namespace mipgrad::fit {

class Consensus {
 public:
  Consensus(Context context, std::span<Measurement> photos);

  /// For each photo and patch, the squared error that most photos have at that place. Where the
  /// mesh is wrong or the texture unfinished, all have one, and none of them is an outlier.
  std::vector<std::vector<float>> usual_errors() const;

  void anticipate_brightness();
  void anticipate_slides(std::span<const PoseSystem> poses);

 private:
  /// A link is one photo's patches in one cell.
  struct Links {
    std::vector<int> of_patch, cell;
  };

  template <class Body>
  void for_each_photo(const Body& body) const;

  Context context_;
  std::span<Measurement> photos_;
  std::vector<Links> links_;
  std::size_t cells_ = 0;
};

}  // namespace mipgrad::fit
