#pragma once

#include <mipgrad/fit/team.h>

#include <string>

namespace mipgrad::workflow {

struct DeviceChoice {
  enum class Kind : std::uint8_t { automatic, cpu, cuda };

  Kind kind = Kind::automatic;
  /// No other GPU is touched.
  int gpu = 0;
  /// The most CPU threads. 0 is this rank's share of the cores.
  int threads = 0;
};

struct OpenedDevice {
  Context context;
  /// One line, if the automatic choice fell on the CPU.
  std::string why_no_gpu;
};

/// For reading and writing files.
Context open_host(const DeviceChoice& choice, const fit::Team& team = {});

/// Every rank calls it, and all get the same kind of device. Throws Error if CUDA is asked for and
/// can't be used.
OpenedDevice open_device(const DeviceChoice& choice, const fit::Team& team = {});

/// Ranks on one machine take turns at its GPUs.
int gpu_of_rank(int rank_on_machine);

}  // namespace mipgrad::workflow
