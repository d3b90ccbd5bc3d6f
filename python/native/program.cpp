// The mipgrad program, with a Python function for the sum over its ranks.
#include "program.h"

#include <mipgrad/error.h>
#include <nanobind/stl/string.h>

#include "arrays.h"
#include "module.h"

namespace mipgrad::python {
namespace {

void call_sum(const nb::callable& sum, float* values, std::size_t count, Device where, int gpu) {
  const nb::gil_scoped_acquire held;
  const bool on_gpu = where == Device::cuda;
  const nb::ndarray<nb::pytorch, float> tensor(
      values, {count}, nb::handle(), {}, nb::dtype<float>(),
      on_gpu ? nb::device::cuda::value : nb::device::cpu::value, on_gpu ? gpu : 0);
  try {
    sum(nb::cast(tensor, nb::rv_policy::reference));
  } catch (const nb::python_error& error) {
    const std::string cause = nb::str(error.value()).c_str();
    throw Error("lost touch with another rank: " + cause.substr(0, cause.find('\n')));
  }
}

int run_program(const std::vector<nb::bytes>& encoded, int rank, int size, int rank_on_machine,
                int ranks_on_machine, const std::optional<nb::callable>& sum) {
  std::vector<std::string> words;
  words.reserve(encoded.size());
  for (const nb::bytes& word : encoded) words.emplace_back(word.c_str(), word.size());
  cli::Launch launch{{rank, size, ranks_on_machine}, rank_on_machine};
  if (sum) {
    launch.team.sum = [&](float* values, std::int64_t count, Device where) {
      const int gpus = where == Device::cuda ? Context::cuda_device_count() : 1;
      call_sum(*sum, values, count, where, rank_on_machine % gpus);
    };
  }
  const nb::gil_scoped_release released;
  return cli::run_program(std::move(words), launch);
}

}  // namespace

void bind_program(nb::module_& module) {
  module.def("run_program", run_program, nb::arg("words"), nb::arg("rank") = 0, nb::arg("size") = 1,
             nb::arg("rank_on_machine") = 0, nb::arg("ranks_on_machine") = 1,
             nb::arg("sum") = nb::none());
}

}  // namespace mipgrad::python
