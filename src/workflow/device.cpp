#include <fmt/core.h>
#include <mipgrad/error.h>
#include <mipgrad/workflow/device.h>

#include <algorithm>

namespace mipgrad::workflow {

Context open_host(const DeviceChoice& choice, const fit::Team& team) {
  if (choice.threads > 0) return Context::cpu(choice.threads);
  return Context::cpu(std::max(Context::cpu().threads() / team.ranks_on_machine, 1));
}

OpenedDevice open_device(const DeviceChoice& choice, const fit::Team& team) {
  using enum DeviceChoice::Kind;
  if (choice.kind == cpu) return {open_host(choice, team), ""};
  std::string reason = Context::why_not_cuda(choice.gpu);
  if (choice.kind == cuda && !reason.empty())
    throw Error(fmt::format("device cuda:{}: {}; device cpu needs no GPU", choice.gpu, reason));
  if (choice.kind == automatic && team.size > 1) {
    float ranks_without = reason.empty() ? 0 : 1;
    team.sum(&ranks_without, 1, Device::cpu);
    if (reason.empty() && ranks_without > 0) reason = "another rank has none that works";
  }
  return {reason.empty() ? Context::cuda(choice.gpu) : open_host(choice, team), reason};
}

int gpu_of_rank(int rank_on_machine) {
  return rank_on_machine == 0 ? 0 : rank_on_machine % std::max(Context::cuda_device_count(), 1);
}

}  // namespace mipgrad::workflow
