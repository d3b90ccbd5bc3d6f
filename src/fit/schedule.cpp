#include "schedule.h"

#include <bit>
#include <vector>

namespace mipgrad::fit {
namespace {

/// Gains and poses settle before the fields and warps come in, which would freeze their errors.
std::vector<Step> make_steps() {
  const Step rigid{Step::align, {.blur = true}}, more_rigid{Step::align, {.blur = true}, true};
  const Step flexible{Step::align, {.field = true, .warp = true}};
  std::vector<Step> steps{{Step::average},
                          {Step::align, {.pool = 4}},
                          {Step::align, {.pool = 2}},
                          rigid,
                          more_rigid,
                          more_rigid,
                          more_rigid,
                          flexible,
                          {Step::align, {.field = true, .warp = true, .blur = true}},
                          {Step::sharpen}};
  // Detail that the texture still lacks looks like noise, and a prior set by that would keep it
  // out. So the noise is measured after a solve with a weak prior.
  steps.insert(steps.end(), 5, {Step::refine, {}, true});
  steps.push_back({Step::reweigh});
  steps.insert(steps.end(), 11, {Step::refine, {}, true});
  return steps;
}

const std::vector<Step>& all_steps() {
  static const std::vector<Step> steps = make_steps();
  return steps;
}

int step_count() { return static_cast<int>(all_steps().size()); }

/// Of the next step in all_steps(), or their count.
int next_place(const Schedule& schedule) {
  int place = 0;
  for (int left = schedule.steps_done; place < step_count(); ++place) {
    if (!(schedule.dropped >> place & 1) && left-- == 0) break;
  }
  return place;
}

/// In passes over the photos, roughly, and allowing for the chance that it is dropped.
double cost_of(const Step& step) {
  const double passes = step.kind == Step::align     ? 6
                        : step.kind == Step::average ? 4
                        : step.kind == Step::refine  ? 1
                                                     : 2.5;
  return step.optional ? passes / 3 : passes;
}

}  // namespace

Step Schedule::next() const {
  const int place = next_place(*this);
  return place < step_count() ? all_steps()[place] : Step{Step::refine};
}

int Schedule::steps_planned() const { return step_count() - std::popcount(dropped); }

double Schedule::progress() const {
  double done = 0, planned = 0;
  for (int place = 0, next = next_place(*this); place < step_count(); ++place) {
    if (!(dropped >> place & 1)) planned += cost_of(all_steps()[place]);
    if (place < next) done = planned;
  }
  return done / planned;
}

void Schedule::advance(bool has_settled) {
  ++steps_done;
  half_done = settled = false;
  while (has_settled && next().optional) dropped |= 1u << next_place(*this);
}

bool Schedule::is_valid() const {
  for (int place = 0; place < 32; ++place) {
    if ((dropped >> place & 1) && !(place < step_count() && all_steps()[place].optional))
      return false;
  }
  return steps_done >= 0 && steps_done < INT32_MAX / 2;
}

bool Schedule::needs_linear_problem() const {
  return next().kind == Step::refine || (next().kind >= Step::sharpen && half_done);
}

}  // namespace mipgrad::fit
