"""Times interpolate, grid_sample and pooling beside PyTorch's, and checks that they agree.

Times are medians, in ms, of the forward and of the backward through autograd. "Limit" is the time
that a copy takes for the least memory traffic: each tensor once, and no pooling indices.
"""

from __future__ import annotations

import argparse
import itertools
import runpy
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import mipgrad.functional

# PyTorch's backward is thousands of times off the limit here, which would flatter the mean.
NOT_IN_MEAN = "bilinear_x128"
# Relative, against PyTorch in float32. A grid's gradient jumps where rounding crosses a texel.
TOLERANCE = {torch.float32: 5e-3, torch.float16: 5e-3, torch.bfloat16: 2e-2}


class Timer:
    """Times the steps of a job. On a GPU, each step starts with a cold cache."""

    def __init__(self, device: str, seconds: float) -> None:
        self.on_gpu, self.seconds = device == "cuda", seconds
        self.cache = torch.empty(512 << 20 if self.on_gpu else 0, dtype=torch.uint8, device=device)

    def now(self) -> Any:
        if not self.on_gpu:
            return time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def once(self, steps: Sequence[Callable[[Any], Any]]) -> list[tuple[Any, Any]]:
        result, spans = None, []
        for step in steps:
            self.cache.zero_()
            start = self.now()
            result = step(result)
            spans.append((start, self.now()))
        return spans

    def medians(self, *steps: Callable[[Any], Any]) -> list[float]:
        """Each step is given the result of the one before."""
        first = sum(self.milliseconds([self.once(steps)])[0])
        repeats = min(max(int(1000 * self.seconds / first), 3), 25)
        runs = self.milliseconds([self.once(steps) for _ in range(repeats)])
        return [statistics.median(times) for times in zip(*runs, strict=True)]

    def milliseconds(self, runs: list[list[tuple[Any, Any]]]) -> list[list[float]]:
        if not self.on_gpu:
            return [[1000 * (end - start) for start, end in run] for run in runs]
        torch.cuda.synchronize()
        return [[start.elapsed_time(end) for start, end in run] for run in runs]


def copy_bandwidth(timer: Timer, device: str) -> float:
    """Bytes read and written per ms."""
    source = torch.rand(1 << (28 if device == "cuda" else 26), device=device)
    target = torch.empty_like(source)
    return 2 * source.nbytes / timer.medians(lambda _: target.copy_(source))[0]


class Case:
    def __init__(
        self, workloads: dict[str, Any], name: str, dtype: torch.dtype, layout: str, flags: Any
    ) -> None:
        self.function, shape, arguments = workloads["OPERATORS"][name]
        shape = (min(shape[0], flags.batch or shape[0]), *shape[1:])
        last = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
        memory_format = last if layout == "last" else torch.contiguous_format
        values = torch.empty(shape, dtype=dtype, device=flags.device, memory_format=memory_format)
        self.arguments, self.inputs = dict(arguments), [values.uniform_(-1, 1)]
        if self.function == "grid_sample":
            grid = workloads["warp_grid"](shape[0], self.arguments.pop("size"), flags.device)
            self.inputs.append(grid.to(dtype))
            self.arguments["align_corners"] = flags.align_corners
        self.grad_output = self.forward(mipgrad.functional, self.inputs).uniform_(-1, 1)
        for tensor in self.inputs:
            tensor.requires_grad_()

    def forward(self, library: Any, inputs: Sequence[Tensor]) -> Tensor:
        output: Tensor = getattr(library, self.function)(*inputs, **self.arguments)
        return output

    def results(self, library: Any, dtype: torch.dtype) -> list[Tensor]:
        inputs = [tensor.detach().to(dtype).requires_grad_() for tensor in self.inputs]
        output = self.forward(library, inputs)
        return [output.detach(), *torch.autograd.grad(output, inputs, self.grad_output.to(dtype))]

    def error(self) -> float:
        ours = self.results(mipgrad.functional, self.grad_output.dtype)
        theirs = self.results(torch.nn.functional, torch.float32)
        errors = [(a - b).norm() / b.norm().clamp(min=1) for a, b in zip(ours, theirs, strict=True)]
        return float(torch.stack(errors).max())

    def times(self, library: Any, timer: Timer) -> list[float]:
        return timer.medians(
            lambda _: self.forward(library, self.inputs),
            lambda output: torch.autograd.grad(output, self.inputs, self.grad_output),
        )

    def least_bytes(self) -> int:
        """grid_sample's backward reads its inputs again."""
        passes = 3 if self.function == "grid_sample" else 2
        return 2 * self.grad_output.nbytes + passes * sum(t.nbytes for t in self.inputs)


def fails_in_16_bits(workloads: dict[str, Any], name: str) -> bool:
    """On a CPU, PyTorch 2.11 lacks antialiasing, and grid_sample's backward corrupts the heap."""
    function, _, arguments = workloads["OPERATORS"][name]
    return function == "grid_sample" or bool(arguments.get("antialias"))


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", type=Path, help="the folder that holds workloads.py")
    add("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    add("--only", nargs="+", metavar="NAME", help="workloads to run (default: all)")
    types = ["float32", "float16", "bfloat16"]
    add("--dtypes", nargs="+", choices=types, default=types[:2])
    add("--batch", type=int, help="run at most this many images of each workload")
    add("--seconds", type=float, default=0.1, help="time to spend on each figure, past 3 runs")
    add("--align-corners", action="store_true", help="for grid_sample")
    flags = parser.parse_args()
    if not (flags.workloads / "workloads.py").is_file():
        parser.error(f"{flags.workloads} holds no workloads.py")
    return flags


def main() -> int:
    flags = parse_flags()
    workloads = runpy.run_path(str(flags.workloads / "workloads.py"))
    names = flags.only or list(workloads["OPERATORS"])
    if unknown := set(names) - set(workloads["OPERATORS"]):
        sys.exit(f"--only: no such workload: {', '.join(sorted(unknown))}")
    torch.manual_seed(0)
    timer = Timer(flags.device, flags.seconds)
    bandwidth = copy_bandwidth(timer, flags.device)
    device = torch.cuda.get_device_name() if timer.on_gpu else f"{torch.get_num_threads()} threads"
    print(f"{device}, PyTorch {torch.__version__}, copy {bandwidth / 1e6:.0f} GB/s")
    print(f"{'':30}{'mipgrad':>18}{'PyTorch':>18}{'speed-up':>10}{'× limit':>9}{'error':>9}")

    speed_ups, counted, distances, disagreements = [], [], [], 0
    for name, type_name, layout in itertools.product(names, flags.dtypes, ["first", "last"]):
        dtype = getattr(torch, type_name)
        if not timer.on_gpu and dtype != torch.float32 and fails_in_16_bits(workloads, name):
            print(f"{name:15}{type_name:9}{layout:6}   PyTorch can't run this on a CPU")
            continue
        case = Case(workloads, name, dtype, layout, flags)
        error = case.error()
        ours, theirs = (case.times(f, timer) for f in (mipgrad.functional, torch.nn.functional))
        speed_ups.append(sum(theirs) / sum(ours))
        distances.append(sum(ours) * bandwidth / case.least_bytes())
        counted += [] if name == NOT_IN_MEAN else speed_ups[-1:]
        agrees = error < TOLERANCE[dtype]
        disagreements += not agrees
        print(
            f"{name:15}{type_name:9}{layout:6}{''.join(f'{t:9.3f}' for t in ours + theirs)}"
            f"{speed_ups[-1]:10.2f}{distances[-1]:9.2f}{error:9.0e}{'' if agrees else ' DIFFERS'}",
            flush=True,
        )
        del case
    if counted:
        mean = statistics.geometric_mean(counted)
        print(f"Speed-up: least {min(speed_ups):.2f}, mean {mean:.2f} without {NOT_IN_MEAN}")
    print(f"Times the limit: mean {statistics.geometric_mean(distances):.2f}")
    return 1 if disagreements else 0


if __name__ == "__main__":
    sys.exit(main())
