// The texture's side of the fit: weighted least squares with a smoothness prior.
//
// With the photos' parameters and weights held, the problem is linear. It is solved by conjugate
// gradients, one system per colour channel, preconditioned by each texel's total weight. That
// bounds the normal matrix from above, so a single preconditioned step is also safe without a line
// search.
#pragma once

#include <mipgrad/atlas/atlas.h>
#include <mipgrad/sample.h>

#include <functional>
#include <glm/glm.hpp>

#include "exchange.h"
#include "runtime/device_array.h"

namespace mipgrad::fit {

class TextureSolver {
 public:
  /// Adds the photos' residuals to `sums`, and returns the smoothness: the weight of the squared
  /// perceptual difference of two neighbouring texels, against that of one pixel's error.
  using AddResiduals = std::function<float(const Pyramid& sums)>;
  /// Adds the photos' part of the normal matrix, times `direction`.
  using AddProducts = std::function<void(const Pyramid& direction, const Pyramid& sums)>;

  /// The photos' parts are summed over the ranks of `exchange`, which must outlive it.
  TextureSolver(const Context& context, const scene::Mesh& mesh, const atlas::TexelMap& map,
                const Exchange& exchange);

  /// The texture that the present problem started from: linear RGB, and 1 in the fourth channel.
  /// refine() leaves it as it is, so that the pixels' weights can be worked out again.
  const Pyramid& start() const { return texture_; }
  /// With what refine() has found since. It lasts until the next call of anything.
  const Pyramid& texture() const;
  /// Back to plain grey.
  void reset();

  /// Starts a new problem.
  void linearize(const AddResiduals& add_residuals);
  /// Solves it roughly, with a `step` below 2. Call linearize() again before anything else.
  void relax(float step = 1);
  /// Gives each texel that no pixel touches the colour of those nearby, so that coarse levels, and
  /// photos that move onto it, find something plausible there.
  void extend();
  /// One conjugate-gradient step. Returns how much the weighted squared error fell.
  double refine(const AddProducts& add_products);
  /// Ends the problem, after which start() is the texture.
  void finish();

  /// The weighted number of pixels on each texel, as of the last linearize().
  std::vector<float> coverage() const { return coverage_.download(context_); }
  /// Three floats a texel, none below 0.
  std::vector<float> download() const;

  // For checkpoints.

  struct Solving {
    bool is_under_way = false;
    glm::dvec3 alignment{0};  ///< residual · preconditioned residual
  };
  const Solving& solving() const { return solving_; }
  /// What lasts from one step to the next, each (1, height, width, channels).
  std::vector<View> lasting_arrays(bool solving) const;
  /// Goes on from what has been written into those.
  void take_up(const Solving& solving);

 private:
  void sum_gradients();
  void sample_seam_compliance();
  template <class Stage>
  glm::dvec3 sum_over_texels(const Stage& stage);
  /// Adds `sign` × the seams' part of the normal matrix, times `values`, to level 0 of sums_.
  void add_seams(const View& values, float sign);
  void clear_sums();
  SamplePoints seam_points() const;

  Context context_;
  const Exchange& exchange_;
  int width_, height_;
  Pyramid texture_, direction_, sums_;
  DeviceArray<glm::vec4> residual_;  // The fourth channel is 1 / the preconditioner.
  DeviceArray<glm::vec3> change_;
  DeviceArray<int> charts_;
  DeviceArray<float> coverage_, compliance_;
  DeviceArray<glm::vec2> seam_uvs_;
  DeviceArray<float> seam_compliance_;
  DeviceArray<glm::vec4> seam_values_;
  DeviceArray<glm::dvec3> partial_sums_;
  Solving solving_;
};

}  // namespace mipgrad::fit
