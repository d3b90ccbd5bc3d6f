#include "results.h"

#include <mipgrad/workflow/saving.h>

#include <algorithm>

#include "console.h"

namespace mipgrad::cli {

namespace fs = std::filesystem;

scene::Model write_model(const Context& host, const workflow::Guard& guard,
                         const FitArguments& arguments, const fit::Optimizer& optimizer,
                         Checkpoints& checkpoints) {
  std::optional<scene::Model> model;
  try {
    model = optimizer.model(arguments.texture_type);
    workflow::save_model(host, guard, arguments.output, *model);
    return std::move(*model);
  } catch (const std::exception& failure) {
    const std::string cause = workflow::cause_of(failure);
    if (checkpoints.save(optimizer).empty()) {
      throw Error(fmt::format(
          "{}; the finished fit is kept: to write it without fitting again, repeat the command "
          "once that is mended, or with another -o and --checkpoint {}",
          cause, shell_word(checkpoints.path())));
    }
    const std::string rescued = model ? workflow::rescue_model(host, arguments.output, *model) : "";
    throw Error(cause + (rescued.empty() ? checkpoints.save_last(optimizer) : rescued));
  }
}

std::optional<fit::Score> score_model(const Context& context, const scene::Model& model,
                                      const scene::Capture& capture) {
  if (std::ranges::none_of(capture.photos, &scene::Photo::held_out)) return std::nullopt;
  try {
    return fit::Renderer(context, model).score(capture);
  } catch (const std::exception& failure) {
    complain("the model is written, but has no score: " + workflow::cause_of(failure));
    return std::nullopt;
  }
}

void say_score(const fit::Score& score) {
  for (const std::string& reason : score.missing) complain("not scored: " + reason);
  const std::string missing =
      score.missing.empty() ? "" : fmt::format("; {} missing", score.missing.size());
  const std::string photos =
      fmt::format("{} photo{}{}", score.photos, score.photos == 1 ? "" : "s", missing);
  if (score.photos == 0) return say("Held-out PSNR: none ({})", photos);
  say("Held-out PSNR: {:.2f} dB, or {:.2f} dB with exposure matched ({})", score.psnr,
      score.psnr_aligned, photos);
}

void write_report(const FitArguments& arguments, const std::string& text) {
  const auto write = [&](const fs::path& path) { scene::write_file(path, text); };
  try {
    write(arguments.report);
  } catch (const Error& failure) {
    const fs::path rescued = workflow::rescue(arguments.report.filename(), write);
    throw Error(fmt::format("{}; the model {} is written{}", failure.what(),
                            arguments.output.string(),
                            rescued.empty() ? "" : ", and the report is in " + rescued.string()));
  }
}

}  // namespace mipgrad::cli
