// Outputs and gradients recorded from DRTK and nvdiffrast.
#include <cstdlib>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "core/sample_fixture.h"

namespace mipgrad::testing {
namespace {

class GoldenTest : public SampleTest {};
MIPGRAD_TEST_ON_BOTH_DEVICES(GoldenTest);

Values joined(const nlohmann::json& levels) {
  Values all;
  for (const auto& level : levels) all.insert(all.end(), level.begin(), level.end());
  return all;
}

SampleOptions options_of(const nlohmann::json& golden) {
  const std::map<std::string, Wrap> wraps{{"repeat", Wrap::repeat},
                                          {"border", Wrap::border},
                                          {"reflection", Wrap::reflection},
                                          {"zeros", Wrap::zeros}};
  const std::map<std::string, Filter> filters{{"bilinear", Filter::bilinear},
                                              {"bicubic", Filter::bicubic}};
  return {golden["footprint"] == "opengl" ? Footprint::opengl : Footprint::ellipse,
          filters.at(golden["filter"]),
          wraps.at(golden["wrap"]),
          golden["max_anisotropy"],
          golden["force_max_taps"],
          golden["clip_footprint"]};
}

TEST_P(GoldenTest, EveryCaseMatches) {
  const char* shared = std::getenv("MIPGRAD_SHARED");
  if (shared == nullptr) GTEST_SKIP() << "MIPGRAD_SHARED names no folder of reference data";
  const auto file =
      nlohmann::json::parse(std::ifstream(std::string(shared) + "/golden/sampler.json"));
  int cases = 0;
  double worst = 0;
  for (const auto& scene : file["scenes"]) {
    Problem p;
    for (const auto& size : scene["level_sizes"]) p.sizes.push_back({size[0], size[1]});
    p.channels = scene["channels"];
    p.texels = joined(scene["levels"]);
    p.uv = scene["uv"].get<Values>();
    p.jacobian = scene["jacobian"].get<Values>();
    p.grad_output = scene["grad_output"].get<Values>();
    p.columns = std::ssize(p.uv) / 2;
    p.bias.assign(p.columns, 0);
    for (const auto& golden : scene["cases"]) {
      p.options = options_of(golden);
      const Results actual = run(p);
      const auto compare = [&](const char* part, const Values& ours, const Values& theirs) {
        const double error = relative_error(ours, theirs);
        EXPECT_LT(error, 1e-4) << scene["name"] << ", case " << cases << ", " << part;
        worst = std::max(worst, error);
      };
      compare("output", actual.output, golden["output"]);
      compare("grad_levels", actual.texels, joined(golden["grad_levels"]));
      compare("grad_uv", actual.uv, golden["grad_uv"]);
      if (golden.contains("grad_jacobian"))
        compare("grad_jacobian", actual.jacobian, golden["grad_jacobian"]);
      ++cases;
    }
  }
  EXPECT_GT(cases, 0);
  std::cout << cases << " cases, largest relative error " << worst << '\n';
}

}  // namespace
}  // namespace mipgrad::testing
