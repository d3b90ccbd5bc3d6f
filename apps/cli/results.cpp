#include "results.h"

#include <platform/process.h>

#include <mipgrad/workflow/coverage_map.h>
#include <mipgrad/workflow/saving.h>
#include <mipgrad/workflow/textures.h>

#include <algorithm>

#include "console.h"

namespace mipgrad::cli {
namespace {

namespace fs = std::filesystem;

/// Returns nothing if `write` works at `path`, and otherwise what to tell the user.
std::string write_or_rescue(const FitArguments& arguments, const char* role, const fs::path& path,
                            const std::function<void(const fs::path&)>& write) {
  try {
    write(path);
    return "";
  } catch (const std::exception& failure) {
    const fs::path rescued = workflow::rescue(path.filename(), write);
    // Several pages have names of their own, in that folder.
    const fs::path place = fs::exists(rescued) ? rescued : rescued.parent_path();
    return fmt::format("{}; the model {} is written{}", workflow::cause_of(failure),
                       arguments.output.string(),
                       place.empty() ? "" : fmt::format(", and {} is in {}", role, place.string()));
  }
}

}  // namespace

scene::Model write_model(const Context& host, const workflow::Guard& guard,
                         const FitArguments& arguments, const fit::Optimizer& optimizer,
                         Checkpoints& checkpoints) {
  std::optional<scene::Model> model;
  const scene::SaveOptions options = workflow::save_options(arguments.model, optimizer.capture());
  try {
    model = workflow::model_to_save(host, guard, arguments.output, optimizer, arguments.model.type);
    workflow::save_model(host, guard, arguments.output, *model, options);
    if (model->exposure != 0) say("Note: {}", workflow::describe_exposure(*model));
    return std::move(*model);
  } catch (const std::exception& failure) {
    const std::string cause = workflow::cause_of(failure);
    if (checkpoints.save(optimizer).empty()) {
      throw Error(fmt::format(
          "{}; the finished fit is kept: to write it without fitting again, repeat the command "
          "once that is mended, or with another -o and --checkpoint {}",
          cause, platform::shell_word(checkpoints.path().string())));
    }
    const std::string rescued =
        model ? workflow::rescue_model(host, arguments.output, *model, options) : "";
    throw Error(cause + (rescued.empty() ? checkpoints.save_last(optimizer) : rescued));
  }
}

std::optional<fit::Score> score_model(const Context& context, const scene::Model& model,
                                      const scene::Capture& capture) {
  if (std::ranges::none_of(capture.photos, &scene::Photo::held_out)) return std::nullopt;
  try {
    if (model.exposure == 0) return fit::Renderer(context, model).score(capture);
    return fit::Renderer(context, scene::undo_exposure(context, model)).score(capture);
  } catch (const std::exception& failure) {
    complain("the model is written, but has no score: " + workflow::cause_of(failure));
    return std::nullopt;
  }
}

void say_score(const fit::Score& score) {
  constexpr std::size_t kMostNamed = 10;
  for (std::size_t i = 0; i < std::min(score.missing.size(), kMostNamed); ++i)
    complain("not scored: " + score.missing[i]);
  const std::string missing =
      score.missing.empty() ? "" : fmt::format("; {} missing", score.missing.size());
  const std::string photos =
      fmt::format("{} photo{}{}", score.photos, score.photos == 1 ? "" : "s", missing);
  if (score.photos == 0) return say("Held-out PSNR: none ({})", photos);
  say("Held-out PSNR: {:.2f} dB, or {:.2f} dB with exposure matched ({})", score.psnr,
      score.psnr_aligned, photos);
}

std::string write_coverage(const Context& host, const workflow::Guard& guard,
                           const FitArguments& arguments, const scene::Model& model,
                           std::span<const float> coverage) {
  return write_or_rescue(
      arguments, "the coverage map", arguments.coverage, [&](const fs::path& path) {
        workflow::save_coverage(
            host, guard, path,
            workflow::paint_coverage(host, model.mesh, model.textures[0].width, coverage));
      });
}

std::string write_report(const FitArguments& arguments, const std::string& text) {
  return write_or_rescue(arguments, "the report", arguments.report,
                         [&](const fs::path& path) { scene::write_file(path, text); });
}

}  // namespace mipgrad::cli
