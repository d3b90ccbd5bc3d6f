"""Time and memory of one job, and the flags that every benchmark takes."""

from __future__ import annotations

import argparse
import contextlib
import re
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from mipgrad._backends.torch import release_scratch_memory

MEGABYTE = 1e6
SCENES = Path(__file__).resolve().parent / "scenes"


@dataclass(frozen=True)
class Job:
    forward: Callable[[], Any]
    backward: Callable[[Any], Any] = lambda output: None

    def __call__(self) -> None:
        self.backward(self.forward())


@dataclass(frozen=True)
class Cost:
    """Times are in ms, and memory is what the job adds to its inputs, in bytes."""

    forward: float
    backward: float
    loop: float
    host: float
    peak_memory: float

    @property
    def both(self) -> float:
        return self.forward + self.backward

    HEADER = f"{'forward':>10}{'backward':>10}{'loop':>10}{'host':>10}{'peak MB':>8}"

    def __str__(self) -> str:
        times = "".join(f"{ms:10.3f}" for ms in (self.forward, self.backward, self.loop, self.host))
        return f"{times}{self.peak_memory / MEGABYTE:8.0f}"


class Meter:
    """Measures on the wall clock. `wait` returns once a device's work is done."""

    def __init__(self, seconds: float, wait: Callable[[], object] = lambda: None) -> None:
        self.seconds, self.wait = seconds, wait

    def cost(self, job: Job) -> Cost:
        started = time.perf_counter()
        peak_memory = self.peak_memory(job)
        repeats = min(max(int(self.seconds / (time.perf_counter() - started)), 3), 25)
        forward, backward = map(statistics.median, zip(*self.passes(job, repeats), strict=True))
        return Cost(forward, backward, *self.loop(job, forward + backward), peak_memory)

    def passes(self, job: Job, repeats: int) -> list[tuple[float, float]]:
        times = []
        for _ in range(repeats):
            start = self.now()
            output = job.forward()
            middle = self.now()
            gradients = job.backward(output)
            times.append((middle - start, self.now() - middle))
            del output, gradients
        return times

    def loop(self, job: Job, milliseconds: float) -> tuple[float, float]:
        """The time of a round in a loop of both passes, and how much of it the host works."""
        return milliseconds, milliseconds

    def peak_memory(self, job: Job) -> float:
        def status(key: str) -> int:
            text = Path("/proc/self/status").read_text()
            return 1024 * int(re.findall(rf"{key}:\s*(\d+)", text)[0])

        Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
        before = status("VmRSS")
        job()
        return status("VmHWM") - before

    def now(self) -> float:
        self.wait()
        return 1000 * time.perf_counter()


class CudaMeter(Meter):
    """Measures with CUDA events. Each pass starts with a cold cache, and is queued in advance."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds, torch.cuda.synchronize)
        self.filler = torch.empty(3 << 30, dtype=torch.uint8, device="cuda")

    def passes(self, job: Job, repeats: int) -> list[tuple[float, float]]:
        def timed(step: Callable[..., Any], *arguments: Any) -> Any:
            self.filler.zero_()  # Takes long enough for the host to get ahead.
            events.append([torch.cuda.Event(enable_timing=True) for _ in range(2)])
            events[-1][0].record()
            result = step(*arguments)
            events[-1][1].record()
            return result

        events: list[list[Any]] = []
        for _ in range(repeats):
            timed(job.backward, timed(job.forward))
        self.wait()
        times = [start.elapsed_time(end) for start, end in events]
        return list(zip(times[::2], times[1::2], strict=True))

    def loop(self, job: Job, milliseconds: float) -> tuple[float, float]:
        """The median of three loops, which are too short for the host to wait for a full queue."""
        rounds = min(max(int(1000 * self.seconds / milliseconds), 1), 25)

        def timed() -> tuple[float, float]:
            start = self.now()
            for _ in range(rounds):
                job()
            queued = 1000 * time.perf_counter()
            return (self.now() - start) / rounds, (queued - start) / rounds

        return sorted(timed() for _ in range(3))[1]

    def peak_memory(self, job: Job) -> float:
        def outside_pytorch() -> int:
            self.wait()
            free, total = torch.cuda.mem_get_info()
            return total - free - torch.cuda.memory_reserved()

        job()  # Loads the kernels, which also takes memory.
        self.wait()
        release_scratch_memory()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated() + outside_pytorch()
        job()
        return torch.cuda.max_memory_allocated() + outside_pytorch() - before


class Machine:
    """The device, with its meter and the speed of its memory."""

    def __init__(self, device: str, seconds: float) -> None:
        self.device, self.on_gpu = device, device == "cuda"
        self.meter = CudaMeter(seconds) if self.on_gpu else Meter(seconds)
        source = torch.rand(1 << (28 if self.on_gpu else 26), device=device)
        target = source.clone()
        copy = self.meter.cost(Job(lambda: target.copy_(source)))
        self.bytes_per_ms = 2 * source.nbytes / copy.forward

    def times_the_limit(self, milliseconds: float, least_bytes: float) -> float:
        return milliseconds * self.bytes_per_ms / least_bytes

    def __str__(self) -> str:
        name = torch.cuda.get_device_name() if self.on_gpu else f"{torch.get_num_threads()} threads"
        return f"{name}, PyTorch {torch.__version__}, copy {self.bytes_per_ms / 1e6:.0f} GB/s"


@contextlib.contextmanager
def deterministic_algorithms() -> Iterator[None]:
    """Without PyTorch's filling of new tensors, which is no part of any operation."""
    settings: Any = torch.utils.deterministic
    settings.fill_uninitialized_memory = False
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def print_ratios(title: str, ratios: list[float]) -> None:
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"{title}: least {min(ratios):.2f}, mean {mean:.2f}, most {max(ratios):.2f}")


def parse_flags(parser: argparse.ArgumentParser) -> argparse.Namespace:
    add = parser.add_argument
    add("workloads", type=Path, nargs="?", default=SCENES, help="a folder with other workloads")
    add("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    add("--only", nargs="+", metavar="NAME", help="workloads to run (default: all)")
    types = ["float32", "float16", "bfloat16"]
    add("--dtypes", nargs="+", choices=types, default=types[:2], help="for the operators")
    add("--batch", type=int, help="run at most this many images of each operator's workload")
    add("--seconds", type=float, default=0.1, help="time to spend on each figure, past 3 runs")
    add("--no-paddle", action="store_true", help="leave out Paddle, which is slow on a CPU")
    flags = parser.parse_args()
    if not (flags.workloads / "workloads.py").is_file():
        parser.error(f"{flags.workloads} holds no workloads.py")
    if flags.device == "cuda" and not torch.cuda.is_available():
        parser.error("--device: PyTorch finds no CUDA device")
    return flags
