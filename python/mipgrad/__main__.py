"""The mipgrad program. Under torchrun, its ranks share a fit's photos."""

from __future__ import annotations

import os
import signal
import sys
from typing import TYPE_CHECKING, Any

from mipgrad import _native

if TYPE_CHECKING:
    import torch

_LAUNCHER_VARIABLES = {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "MASTER_ADDR"}


class _Ranks:
    """A launcher's processes. Their children have the same variables, so only a fit joins them."""

    def __init__(self) -> None:
        self.rank_on_machine = int(os.environ["LOCAL_RANK"])
        self._on_machine = int(os.environ["LOCAL_WORLD_SIZE"])
        self._has_joined = False
        self._gpu_group: Any = None

    def join(self) -> tuple[int, int, int]:
        """This rank, the number of all, and the number on this machine."""
        import torch.distributed as distributed

        distributed.init_process_group("gloo")
        self._has_joined = True
        return distributed.get_rank(), distributed.get_world_size(), self._on_machine

    def add_up(self, values: torch.Tensor) -> None:
        import torch
        import torch.distributed as distributed

        if not values.is_cuda:
            distributed.all_reduce(values)
            return
        if self._gpu_group is None:
            torch.cuda.set_device(values.device)
            # NCCL needs a GPU for each rank, on every machine.
            crowded = torch.tensor(float(self._on_machine > torch.cuda.device_count()))
            distributed.all_reduce(crowded)
            self._gpu_group = distributed.new_group(backend="gloo" if crowded else "nccl")
        distributed.all_reduce(values, group=self._gpu_group)
        torch.cuda.synchronize(values.device)

    def leave(self) -> None:
        if self._has_joined:
            import torch.distributed as distributed

            distributed.destroy_process_group()


def main() -> int:
    # Python's own handler would wait for the program to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    ranks = _Ranks() if _LAUNCHER_VARIABLES.issubset(os.environ) else None
    status = _native.run_program([os.fsencode(word) for word in sys.argv[1:]], ranks)
    if ranks is not None and status == 0:
        ranks.leave()
    return status


if __name__ == "__main__":
    sys.exit(main())
