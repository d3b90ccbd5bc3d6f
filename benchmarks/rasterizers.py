"""Times the rasterizer beside each peer that is installed, and scores their visibility gradients.

Times are on the wall clock, in a plain Python loop. docs/performance.md explains the columns.
"""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from measure import MEGABYTE, SCENES, Job, Machine, print_ratios
from torch import Tensor

import mipgrad
from mipgrad.compat import drtk, nvdiffrast

PEERS = ("nvdiffrast", "DRTK")


@dataclass(frozen=True)
class Pipeline:
    """`draw` gives an image with its channels last, or with `planar` first."""

    leaves: tuple[Tensor, Tensor]
    rasterize: Callable[[], Any]
    draw: Callable[[], Tensor]
    planar: bool = False


def leaf(tensor: Tensor) -> Tensor:
    return tensor if tensor.requires_grad else tensor.detach().requires_grad_()


def ours(scene: Any, prepared: bool) -> Pipeline:
    positions, attributes, triangles = (
        leaf(scene.positions),
        leaf(scene.attributes),
        scene.triangles,
    )
    size, topology = (scene.side, scene.side), mipgrad.topology(triangles) if prepared else None
    return Pipeline(
        (positions, attributes),
        lambda: mipgrad.rasterize(positions, triangles, size),
        lambda: (
            mipgrad.render(
                positions, triangles, size, attributes=attributes, topology=topology
            ).image
        ),
    )


def like_nvdiffrast(dr: Any, scene: Any, prepared: bool) -> Pipeline:
    positions, attributes, triangles = (
        leaf(scene.positions),
        leaf(scene.attributes),
        scene.triangles,
    )
    context, size = dr.RasterizeCudaContext(), (scene.side, scene.side)
    topology = dr.antialias_construct_topology_hash(triangles) if prepared else None

    def draw() -> Any:
        rast, _ = dr.rasterize(context, positions, triangles, size)
        colour, _ = dr.interpolate(attributes, rast, triangles)
        return dr.antialias(colour, rast, positions, triangles, topology)

    return Pipeline(
        (positions, attributes), lambda: dr.rasterize(context, positions, triangles, size), draw
    )


def like_drtk(library: Any, scene: Any, masked: bool) -> Pipeline:
    """Its positions are converted beforehand. `masked` blackens the background, for the scores."""
    clip, side, triangles = scene.positions, scene.side, scene.triangles
    v = leaf(torch.cat([(clip[..., :2] / clip[..., 3:] + 1) * (side / 2) - 0.5, clip[..., 3:]], -1))
    attributes = leaf(scene.attributes)

    def rasterize() -> tuple[Tensor, Tensor]:
        index = library.rasterize(v, triangles, side, side)
        return index, library.render(v, triangles, index)[1]

    def draw() -> Any:
        index, weights = rasterize()
        image = library.interpolate(attributes.expand(len(v), -1, -1), triangles, index, weights)
        image = image * (index >= 0)[:, None] if masked else image
        return library.edge_grad_estimator(v, triangles, weights, image, index)

    return Pipeline((v, attributes), rasterize, draw, planar=True)


def contenders(device: str, prepared: bool, masked: bool) -> dict[str, Callable[[Any], Pipeline]]:
    rows: dict[str, Callable[[Any], Pipeline]] = {}
    if device == "cuda" and importlib.util.find_spec("nvdiffrast"):
        real = importlib.import_module("nvdiffrast.torch")
        rows["nvdiffrast"] = lambda scene: like_nvdiffrast(real, scene, prepared)
    if importlib.util.find_spec("drtk"):
        rows["DRTK"] = lambda scene: like_drtk(importlib.import_module("drtk"), scene, masked)
    rows["nvdiffrast drop-in"] = lambda scene: like_nvdiffrast(nvdiffrast, scene, prepared)
    rows["DRTK drop-in"] = lambda scene: like_drtk(drtk, scene, masked)
    rows["mipgrad"] = lambda scene: ours(scene, prepared)
    return rows


def in_a_loop(machine: Machine, step: Callable[[], object]) -> float:
    """The median of five loops, in ms a round. A step that takes seconds is run once more only."""
    meter = machine.meter

    def timed(rounds: int) -> float:
        start = meter.now()
        for _ in range(rounds):
            step()
        return (meter.now() - start) / rounds

    step()
    once, budget = timed(1), 1000 * meter.seconds
    if once > 5 * budget:
        return once
    return statistics.median(timed(max(int(budget / 5 / once), 1)) for _ in range(5))


def measure(
    machine: Machine, make: Callable[[Any], Pipeline], scene: Any
) -> tuple[float, float, float]:
    """Rasterizing and a whole round in ms, and a round's peak memory in MB."""
    first = make(scene)
    incoming = torch.rand_like(first.draw())

    def one_round(pipeline: Pipeline = first) -> None:
        torch.autograd.grad(pipeline.draw(), pipeline.leaves, incoming)

    times = in_a_loop(machine, first.rasterize), in_a_loop(machine, one_round)
    # A new pipeline, which lives on, so that the memory of its context and its topology counts.
    kept: list[Pipeline] = []

    def from_nothing() -> None:
        kept.append(make(scene))
        one_round(kept[-1])

    return *times, machine.meter.peak_memory(Job(from_nothing)) / MEGABYTE


def compare_speed(machine: Machine, raster: Any, names: list[str], rows: dict[str, Any]) -> None:
    print(f"\n{'':28}{'rasterize':>10}{'round':>10}{'peak MB':>10}")
    gains: dict[str, list[list[float]]] = {row: [[], []] for row in rows if row not in PEERS}
    for name in names:
        scene, costs = raster.raster_inputs(name, machine.device), {}
        for row, make in rows.items():
            costs[row] = drawn, whole, peak = measure(machine, make, scene)
            print(f"{name:8}{row:20}{drawn:10.3f}{whole:10.3f}{peak:10.0f}", flush=True)
        peers = [cost for row, cost in costs.items() if row in PEERS]
        for row, columns in gains.items() if peers else ():
            for k, column in enumerate(columns):
                column.append(min(cost[k] for cost in peers) / costs[row][k])
    for row, columns in gains.items():
        for title, column in zip(("rasterize", "round"), columns, strict=True):
            print_ratios(f"{row}, {title}, over the faster peer", column)


def compare_quality(device: str, edges: Any, rows: dict[str, Any]) -> None:
    print(f"\n{'gradient error, image dB':24}" + "".join(f"{name:>13}" for name in edges.SCENES))
    scenes = [edges.setting(name, 0, device)[0] for name in edges.SCENES]
    truths = [supersampled(scene) for scene in scenes]
    for row, make in rows.items():

        def draw(scene: Any, make: Callable[[Any], Pipeline] = make) -> Tensor:
            pipeline = make(scene)
            return pipeline.draw().permute(0, 2, 3, 1) if pipeline.planar else pipeline.draw()

        errors = edges.score(draw, device).values()
        scores = [
            -10 * (draw(s) - t).square().mean().log10().item()
            for s, t in zip(scenes, truths, strict=True)
        ]
        print(
            f"{row:24}" + "".join(f"{e:8.3f}{s:5.1f}" for e, s in zip(errors, scores, strict=True))
        )


def supersampled(scene: Any, factor: int = 16) -> Tensor:
    found = mipgrad.rasterize(scene.positions, scene.triangles, (scene.side * factor,) * 2)
    image = mipgrad.interpolate(scene.attributes, scene.triangles, found).values
    return torch.nn.functional.avg_pool2d(image.permute(0, 3, 1, 2), factor).permute(0, 2, 3, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", type=Path, nargs="?", default=SCENES, help="a folder with other workloads")
    add("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    add("--parts", nargs="+", choices=["speed", "quality"], default=["speed", "quality"])
    add("--only", nargs="+", metavar="NAME", help="workloads to time (default: all)")
    add("--rows", nargs="+", metavar="NAME", help="libraries to run (default: all)")
    add("--new-topology", action="store_true", help="find the topology in every round")
    add("--seconds", type=float, default=0.25, help="time to spend on each figure")
    flags = parser.parse_args()
    if not (flags.workloads / "raster.py").is_file():
        parser.error(f"{flags.workloads} holds no raster.py")
    sys.path.insert(0, str(flags.workloads))
    raster = importlib.import_module("raster")
    if unknown := set(flags.only or []) - set(raster.RASTER):
        parser.error(f"--only: there is no {', '.join(sorted(unknown))}")

    def rows(masked: bool) -> dict[str, Any]:
        installed = contenders(flags.device, not flags.new_topology, masked)
        return {row: make for row, make in installed.items() if row in (flags.rows or installed)}

    machine = Machine(flags.device, flags.seconds)
    print(machine)
    if "speed" in flags.parts:
        compare_speed(machine, raster, flags.only or list(raster.RASTER), rows(masked=False))
    if "quality" in flags.parts:
        compare_quality(flags.device, importlib.import_module("edges"), rows(masked=True))


if __name__ == "__main__":
    main()
