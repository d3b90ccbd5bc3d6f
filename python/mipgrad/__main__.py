"""The mipgrad program. Under torchrun, its ranks share a fit's photos."""

import os
import signal
import sys

from mipgrad import _native


def _run_as_rank(words: list[bytes]) -> int:
    import torch
    import torch.distributed as distributed

    rank_here = int(os.environ["LOCAL_RANK"])
    ranks_here = int(os.environ["LOCAL_WORLD_SIZE"])
    distributed.init_process_group("gloo")
    gpu_group = None

    def add_up(values: torch.Tensor) -> None:
        nonlocal gpu_group
        if not values.is_cuda:
            distributed.all_reduce(values)
            return
        if gpu_group is None:
            torch.cuda.set_device(values.device)
            # NCCL needs a GPU for each rank, on every machine.
            crowded = torch.tensor(float(ranks_here > torch.cuda.device_count()))
            distributed.all_reduce(crowded)
            gpu_group = distributed.new_group(backend="gloo" if crowded else "nccl")
        distributed.all_reduce(values, group=gpu_group)
        torch.cuda.synchronize()

    rank, size = distributed.get_rank(), distributed.get_world_size()
    status = _native.run_program(words, rank, size, rank_here, ranks_here, add_up)
    if status == 0:
        distributed.destroy_process_group()
    return status


def main() -> int:
    # Python's own handler would wait for the program to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    words = [os.fsencode(word) for word in sys.argv[1:]]
    return _run_as_rank(words) if "LOCAL_WORLD_SIZE" in os.environ else _native.run_program(words)


if __name__ == "__main__":
    sys.exit(main())
