"""Times interpolate, grid_sample and pooling beside PyTorch's and Paddle's, and checks that they
agree. This is compare.py's part for the operators; docs/performance.md explains the columns.
"""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import itertools
import math
import runpy
import sys
from collections.abc import Sequence
from typing import Any

import torch
from measure import Cost, Job, Machine, Meter, deterministic_algorithms, parse_flags, print_ratios
from torch import Tensor
from torch.utils.dlpack import from_dlpack

import mipgrad.functional

# PyTorch's backward is thousands of times off the limit here, which would flatter the mean.
NOT_IN_MEAN = "bilinear_x128"
# Relative, against PyTorch in float32. A grid's gradient jumps where rounding crosses a texel.
TOLERANCE = {torch.float32: 5e-3, torch.float16: 5e-3, torch.bfloat16: 2e-2}


def relative_error(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> float:
    errors = [(a - b).norm() / b.norm().clamp(min=1) for a, b in zip(ours, theirs, strict=True)]
    return float(torch.stack(errors).max())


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

    def forward(self, library: Any, inputs: Sequence[Any]) -> Tensor:
        output: Tensor = getattr(library, self.function)(*inputs, **self.arguments)
        return output

    def results(self, library: Any, dtype: torch.dtype) -> list[Tensor]:
        inputs = [tensor.detach().to(dtype).requires_grad_() for tensor in self.inputs]
        output = self.forward(library, inputs)
        return [output.detach(), *torch.autograd.grad(output, inputs, self.grad_output.to(dtype))]

    def error(self) -> float:
        ours = self.results(mipgrad.functional, self.grad_output.dtype)
        return relative_error(ours, self.results(torch.nn.functional, torch.float32))

    def job(self, library: Any) -> Job:
        return Job(
            lambda: self.forward(library, self.inputs),
            lambda output: torch.autograd.grad(output, self.inputs, self.grad_output),
        )

    def least_bytes(self) -> int:
        """grid_sample's backward reads its inputs again."""
        passes = 3 if self.function == "grid_sample" else 2
        return 2 * self.grad_output.nbytes + passes * sum(t.nbytes for t in self.inputs)


class Paddle:
    """Is given channels first in float32, which all its operators take."""

    def __init__(self, paddle: Any, machine: Machine) -> None:
        self.paddle = paddle
        self.meter = Meter(machine.meter.seconds)
        if machine.on_gpu:  # It has a stream of its own, which PyTorch's events don't see.
            self.meter.wait = paddle.device.synchronize

    @staticmethod
    def if_installed(machine: Machine) -> Paddle | None:
        if importlib.util.find_spec("paddle") is None:
            return None
        paddle = importlib.import_module("paddle")
        usable = paddle.is_compiled_with_cuda() or not machine.on_gpu
        return Paddle(paddle, machine) if usable else None

    def measure(self, case: Case) -> tuple[Cost, float]:
        """Its cost, and how far its results are from mipgrad's."""
        *inputs, grad_output = (
            self.paddle.from_dlpack(tensor.detach()) for tensor in (*case.inputs, case.grad_output)
        )
        for tensor in inputs:
            tensor.stop_gradient = False
        job = Job(
            lambda: case.forward(self.paddle.nn.functional, inputs),
            lambda output: self.paddle.grad(output, inputs, grad_output),
        )
        output = job.forward()
        results = [output, *job.backward(output)]
        self.meter.wait()
        theirs = [from_dlpack(result.detach()) for result in results]
        error = relative_error(case.results(mipgrad.functional, torch.float32), theirs)
        return self.meter.cost(job), error


def fails_in_16_bits(workloads: dict[str, Any], name: str) -> bool:
    """On a CPU, PyTorch 2.11 lacks antialiasing, and grid_sample's backward corrupts the heap."""
    function, _, arguments = workloads["OPERATORS"][name]
    return function == "grid_sample" or bool(arguments.get("antialias"))


def compare(machine: Machine, workloads: dict[str, Any], names: list[str], flags: Any) -> int:
    """Prints a table and its summary, and returns how many results disagree."""
    paddle = None if flags.no_paddle else Paddle.if_installed(machine)
    speed_ups: dict[str, list[float]] = {}
    distances, slow_downs, disagreements = [], [], 0
    print(f"{'':44}{Cost.HEADER}{'× limit':>9}{'× ours':>9}{'error':>9}")
    for name, type_name, layout in itertools.product(names, flags.dtypes, ["first", "last"]):
        dtype, title = getattr(torch, type_name), f"{name:15}{type_name:9}{layout:6}"
        if not machine.on_gpu and dtype != torch.float32 and fails_in_16_bits(workloads, name):
            print(f"{title}PyTorch can't run this on a CPU")
            continue
        case = Case(workloads, name, dtype, layout, flags)
        ours = machine.meter.cost(case.job(mipgrad.functional))
        rows = {"mipgrad": (ours, math.nan)}
        if machine.on_gpu and case.function == "grid_sample":
            with deterministic_algorithms():
                cost, results = (
                    machine.meter.cost(case.job(mipgrad.functional)),
                    case.results(mipgrad.functional, dtype),
                )
            usual = [result.float() for result in case.results(mipgrad.functional, dtype)]
            rows["deterministic"] = cost, relative_error(results, usual)
            slow_downs.append(cost.backward / ours.backward)
            del results, usual
        rows["PyTorch"] = machine.meter.cost(case.job(torch.nn.functional)), case.error()
        if paddle and (dtype, layout) == (torch.float32, "first"):
            rows["Paddle"] = paddle.measure(case)

        for library, (cost, error) in rows.items():
            distance = machine.times_the_limit(cost.both, case.least_bytes())
            line = f"{title}{library:14}{cost}{distance:9.2f}"
            if library == "mipgrad":
                distances.append(distance)
            else:
                agrees = error < TOLERANCE[dtype]
                disagreements += not agrees
                line += f"{cost.both / ours.both:9.2f}{error:9.0e}{'' if agrees else ' DIFFERS'}"
            if library in ("PyTorch", "Paddle") and name != NOT_IN_MEAN:
                speed_ups.setdefault(library, []).append(cost.both / ours.both)
                if machine.on_gpu:
                    speed_ups.setdefault(f"{library}, in a loop", []).append(cost.loop / ours.loop)
            print(line, flush=True)
        del case
    for library, ratios in speed_ups.items():
        print_ratios(f"Speed-up over {library}, without {NOT_IN_MEAN}", ratios)
    print_ratios("Times the limit", distances)
    print_ratios("The deterministic backward over the usual one", slow_downs)
    return disagreements


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--align-corners", action="store_true", help="for grid_sample")
    flags = parse_flags(parser)
    workloads = runpy.run_path(str(flags.workloads / "workloads.py"))
    names = flags.only or list(workloads["OPERATORS"])
    if unknown := set(names) - set(workloads["OPERATORS"]):
        sys.exit(f"--only: no such workload: {', '.join(sorted(unknown))}")
    torch.manual_seed(0)
    machine = Machine(flags.device, flags.seconds)
    print(machine)
    return 1 if compare(machine, workloads, names, flags) else 0


if __name__ == "__main__":
    sys.exit(main())
