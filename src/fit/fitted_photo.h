#pragma once

#include "outliers.h"
#include "photo_fit.h"

namespace mipgrad::fit {

/// All that is known of a photo and can't be made again from the rest. Every rank has every one.
struct FittedPhoto {
  FittedPhoto(const scene::Photo& photo, const PatchGrid& its_patches)
      : patches(its_patches), fit(photo), traced(photo), enabled(!photo.held_out) {}

  PatchGrid patches;
  PhotoFit fit;
  /// What its samples are made from. It lags behind `fit` by less than would show.
  PhotoFit traced;
  bool enabled;
  std::vector<Doubt> doubts;  ///< Empty until photos have been compared.
  Errors totals{};
};

}  // namespace mipgrad::fit
