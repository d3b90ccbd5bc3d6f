// The mipgrad program, with a Python object for reaching its other ranks.
#include "program.h"

#include <mipgrad/error.h>
#include <mipgrad/workflow/device.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>

#include "arrays.h"
#include "module.h"

namespace mipgrad::python {
namespace {

[[noreturn]] void fail(const std::string& problem, const nb::python_error& error) {
  const std::string cause = nb::str(error.value()).c_str();
  throw Error(problem + ": " + cause.substr(0, cause.find('\n')));
}

void call_sum(const nb::object& ranks, float* values, std::size_t count, Device where, int gpu) {
  const nb::gil_scoped_acquire held;
  const bool on_gpu = where == Device::cuda;
  const nb::ndarray<nb::pytorch, float> tensor(
      values, {count}, nb::handle(), {}, nb::dtype<float>(),
      on_gpu ? nb::device::cuda::value : nb::device::cpu::value, on_gpu ? gpu : 0);
  try {
    ranks.attr("add_up")(nb::cast(tensor, nb::rv_policy::reference));
  } catch (const nb::python_error& error) {
    fail("lost touch with another rank", error);
  }
}

fit::Team join(const nb::object& ranks, int rank_on_machine) {
  const auto sum = [&ranks, rank_on_machine](float* values, std::int64_t count, Device where) {
    const int gpu = where == Device::cuda ? workflow::gpu_of_rank(rank_on_machine) : 0;
    call_sum(ranks, values, count, where, gpu);
  };
  const nb::gil_scoped_acquire held;
  try {
    const auto [rank, size, on_machine] = nb::cast<std::array<int, 3>>(ranks.attr("join")());
    return {rank, size, on_machine, sum};
  } catch (const nb::python_error& error) {
    fail("cannot join the other ranks", error);
  }
}

/// `ranks` is None, or what __main__.py has for them.
int run_program(const std::vector<nb::bytes>& encoded, const nb::object& ranks) {
  std::vector<std::string> words;
  words.reserve(encoded.size());
  for (const nb::bytes& word : encoded) words.emplace_back(word.c_str(), word.size());
  cli::Launch launch;
  if (!ranks.is_none()) {
    launch.rank_on_machine = nb::cast<int>(ranks.attr("rank_on_machine"));
    launch.join = [&] { return join(ranks, launch.rank_on_machine); };
  }
  const nb::gil_scoped_release released;
  return cli::run_program(std::move(words), launch);
}

}  // namespace

void bind_program(nb::module_& module) {
  module.def("run_program", run_program, nb::arg("words"), nb::arg("ranks").none());
}

}  // namespace mipgrad::python
