"""compare.py's parts for the sampler."""

from __future__ import annotations

import contextlib
import functools
import math
import subprocess
from pathlib import Path
from typing import Any

import torch
from filters import Call, Filter, OpenImageIO, ours
from measure import Cost, Job, Machine, deterministic_algorithms, print_ratios
from torch import Tensor

import mipgrad

TOLERANCE = 5e-3
# Another filter on white noise. A lookup that is off by one texel is past this.
TOLERANCE_ACROSS_FILTERS = 0.15
SPEED_UPS = [
    ("opengl", "DRTK"),
    ("trilinear", "nvdiffrast"),
    ("ellipse", "nvdiffrast"),
    ("ellipse", "PyTorch"),
]
SPEED_UPS += [(f"{name}+pyramid", f"{peer}+pyramid") for name, peer in SPEED_UPS[:3]]
EXTRA_COSTS = ["with-jacobian", "float16", "bicubic", "box", "deterministic"]


def mean_error(actual: list[Tensor], expected: list[Tensor]) -> float:
    """Not the root mean square: uv's gradient jumps wherever rounding crosses a texel."""
    errors = [(a - b).abs().sum() / b.abs().sum() for a, b in zip(actual, expected, strict=True)]
    return float(torch.stack(errors).max())


class Inputs:
    def __init__(self, workloads: dict[str, Any], name: str, device: str) -> None:
        levels, uv, jacobian = workloads["sampler_inputs"](name, device)
        self.levels = [level[None].requires_grad_() for level in levels]
        self.uv, self.jacobian = uv[None].requires_grad_(), jacobian[None]
        self.grad_output = torch.rand(*self.uv.shape[:-1], levels[0].shape[-1], device=device) - 0.5
        self.grad_output *= self.jacobian.flatten(-2).any(-1, keepdim=True)  # No background counts.

    def job(self, call: Call) -> Job:
        grad_output = torch.empty_like(call.forward()).copy_(self.grad_output)
        return Job(call.forward, lambda y: torch.autograd.grad(y, call.differentiated, grad_output))

    def results(self, call: Call) -> list[Tensor]:
        """The output, and the gradients of uv and of all texels."""
        output = call.forward().float()
        by_uv, *by_levels = torch.autograd.grad(
            output, [self.uv, *self.levels], self.grad_output, allow_unused=True
        )
        by_texels = torch.cat([level.flatten() for level in by_levels if level is not None])
        return [output.detach(), by_uv, by_texels]

    def least_bytes(self) -> int:
        """Per-sample data and the levels' gradient, without the texels that are read."""
        both_passes = self.uv.nbytes + self.jacobian.nbytes + self.grad_output.nbytes
        return int(2 * both_passes + self.uv.nbytes + sum(level.nbytes for level in self.levels))


def compare(
    machine: Machine, workloads: dict[str, Any], names: list[str], filters: dict[str, Filter]
) -> tuple[dict[str, dict[str, Cost]], int]:
    """Prints a table and its summary. Returns each filter's costs, and how many disagree."""
    costs: dict[str, dict[str, Cost]] = {name: {} for name in filters}
    disagreements = 0
    print(f"{'':30}{Cost.HEADER}{'× limit':>9}{'error':>9}")
    for workload in names:
        inputs, results = Inputs(workloads, workload, machine.device), {}
        for name, chosen in filters.items():
            if inputs.uv.shape[-1] == 3 and not chosen.takes_cubes:
                continue
            measured = []
            with deterministic_algorithms() if chosen.deterministic else contextlib.nullcontext():
                for prepare in chosen.ways:
                    call = prepare(inputs.levels, inputs.uv, inputs.jacobian)
                    measured.append(machine.meter.cost(inputs.job(call)))
                results[name] = inputs.results(call)
            cost = costs[name][workload] = min(measured, key=lambda cost: cost.both)
            distance = machine.times_the_limit(cost.both, inputs.least_bytes())
            line = f"{workload:11}{name:19}{cost}{distance:9.2f}"
            if chosen.agrees_with in results:
                error = mean_error(results.pop(name), results[chosen.agrees_with])
                disagreements += not error < TOLERANCE
                line += f"{error:9.0e}{'' if error < TOLERANCE else ' DIFFERS'}"
            print(line, flush=True)

    def summarize(title: str, over: str, under: str, time: str = "both") -> None:
        if over in costs and under in costs:
            both = [w for w in names if w in costs[over] and w in costs[under]]
            ratios = [getattr(costs[over][w], time) / getattr(costs[under][w], time) for w in both]
            print_ratios(f"{title} ({', '.join(f'{ratio:.2f}' for ratio in ratios)})", ratios)

    for name, peer in SPEED_UPS:
        summarize(f"Speed-up of {name} over {peer}", peer, name)
        if machine.on_gpu:
            summarize("  in a loop", peer, name, "loop")
    for name in EXTRA_COSTS:
        summarize(f"Time of {name} over ellipse", name, "ellipse")
    summarize("  its backward alone", "deterministic", "ellipse", "backward")
    return costs, disagreements


def compare_openimageio(
    machine: Machine, workloads: dict[str, Any], names: list[str], peer: OpenImageIO
) -> int:
    """The forward on one thread each. Returns how many outputs disagree."""
    threads, ratios, disagreements = torch.get_num_threads(), [], 0
    print(f"{'':11}{'ellipse':>12}{'OpenImageIO':>12}{'speed-up':>10}{'error':>9}")
    for workload in names:
        levels, uv, jacobian = workloads["sampler_inputs"](workload, "cpu")
        if uv.shape[-1] == 3:
            continue
        inputs = mipgrad.pyramid(levels[0][None]), uv[None], jacobian[None]
        calls = [ours(*inputs), peer(*inputs)]
        error = mean_error([calls[0].forward()], [calls[1].forward()])
        torch.set_num_threads(1)
        times = [machine.meter.cost(Job(call.forward)).forward for call in calls]
        torch.set_num_threads(threads)
        ratios.append(times[1] / times[0])
        agrees = error < TOLERANCE_ACROSS_FILTERS
        disagreements += not agrees
        print(
            f"{workload:11}{times[0]:12.1f}{times[1]:12.1f}{ratios[-1]:10.2f}{error:9.0e}"
            f"{'' if agrees else ' DIFFERS'}",
            flush=True,
        )
    print_ratios("Speed-up over OpenImageIO", ratios)
    return disagreements


def compare_natively(machine: Machine, names: list[str], program: Path) -> None:
    """What only mipgrad-bench can time: the texture unit, and the pyramid without autograd."""
    names = names if machine.on_gpu else []
    wanted = [f"{name} {row}" for name in names for row in ("ellipse", "texture-unit")]
    command = [str(program), machine.device, "pyramid", *wanted]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = {
        (workload, variant): (float(forward), float(backward))
        for workload, variant, forward, backward, _ in map(str.split, lines.splitlines()[2:])
    }
    for name in (name for name in names if (name, "ellipse") in rows):
        forward, hardware = rows[name, "ellipse"][0], rows[name, "texture-unit"][0]
        print(
            f"{name:11}ellipse {forward:.3f}, tex2DGrad {hardware:.3f}: {forward / hardware:.2f}×"
        )
    (_, shape), times = next(row for row in rows.items() if row[0][0] == "pyramid")
    finest = 4 * math.prod(map(int, shape.split("x")))
    # The forward touches every level once. The backward reads them all and writes the finest.
    for title, time, share in zip(("forward", "backward"), times, (4 / 3, 7 / 3), strict=True):
        distance = machine.times_the_limit(time, share * finest)
        print(f"pyramid {shape}, {title}: {time:.3f}, {distance:.2f}× the limit")


def score_quality(
    quality: Any, device: str, filters: dict[str, Filter]
) -> dict[str, dict[str, float]]:
    """Prints and returns each filter's PSNR, by the module `quality`."""
    render, renders = quality.supersampled, {}

    def remembered(texture: Tensor, uv_map: Any) -> Any:
        key = uv_map, float(texture.sum())
        if key not in renders:
            renders[key] = render(texture, uv_map)
        return renders[key]

    def sampled(chosen: Filter, texture: Tensor, uv: Tensor, jacobian: Tensor) -> Tensor:
        options = {} if chosen.is_peer else {"wrap": "repeat"}  # As the supersampled render does.
        return chosen.ways[0](mipgrad.pyramid(texture), uv, jacobian, **options).forward()

    quality.supersampled, scores = remembered, {}
    for name, chosen in filters.items():
        if not chosen.builds and (chosen.is_peer or chosen.agrees_with is None):
            scores[name] = quality.score(functools.partial(sampled, chosen), device)
            print(
                f"{name:15}" + "".join(f"{scene:>8}{db:6.1f}" for scene, db in scores[name].items())
            )
    compared = [filters[name] for name in ("ellipse", "opengl") if name in filters]
    if len(compared) == 2 and hasattr(quality, "textures"):
        print("The gain of ellipse over opengl")
        for name, texture in quality.textures().items():
            ellipse, opengl = (
                quality.score(functools.partial(sampled, row), device, texture) for row in compared
            )
            gains = (f"{scene:>8}{db - opengl[scene]:6.1f}" for scene, db in ellipse.items())
            print(f"{name:15}{''.join(gains)}")
    return scores
