"""Times mipgrad beside each peer that is installed, and checks that their results agree.

docs/performance.md explains the columns. The exit status is 1 if any results disagree.
"""

from __future__ import annotations

import argparse
import dataclasses
import importlib
import json
import sys
from pathlib import Path
from typing import Any

import filters
import operators
import samplers
import torch
from measure import Machine, parse_flags

PARTS = ["sampler", "native", "openimageio", "quality", "operators", "aligned"]


def read_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="tables to print (default: all)")
    add("--filters", nargs="+", metavar="NAME", help="the sampler's rows (default: all)")
    build = Path(__file__).resolve().parent.parent / "build" / "bin"
    add("--programs", type=Path, default=build, help="the folder that holds mipgrad-bench")
    add("--json", type=Path, help="write the sampler's costs and quality here, for chart.py")
    return parse_flags(parser)


def chosen(flag: str, wanted: list[str] | None, known: list[str]) -> list[str]:
    if unknown := set(wanted or []) - set(known):
        sys.exit(f"{flag}: expected some of {', '.join(known)}, got {', '.join(sorted(unknown))}")
    return [name for name in known if wanted is None or name in wanted]


def main() -> int:
    flags = read_flags()
    sys.path.insert(0, str(flags.workloads))  # quality.py imports workloads.py.
    workloads = vars(importlib.import_module("workloads"))
    names = chosen("--only", flags.only, [*workloads["SAMPLER"], *workloads["OPERATORS"]])
    scenes = [name for name in names if name in workloads["SAMPLER"]]
    operations = [name for name in names if name in workloads["OPERATORS"]]
    warps = [name for name in operations if workloads["OPERATORS"][name][0] == "grid_sample"]
    rows = filters.installed(flags.device)
    absent = [peer for peer in ("DRTK", "nvdiffrast") if peer not in rows]
    rows = {name: rows[name] for name in chosen("--filters", flags.filters, list(rows))}
    program, lookup = flags.programs / "mipgrad-bench", flags.programs / "openimageio-lookup.so"

    torch.manual_seed(0)
    machine = Machine(flags.device, flags.seconds)
    print(machine)
    if absent and machine.on_gpu:
        print("Not installed:", ", ".join(absent))

    def starts(part: str, title: str, applies: object, needs: Path | None = None) -> bool:
        if part not in flags.parts or not applies:
            return False
        missing = needs is not None and not needs.is_file()
        print(f"\n{title}" + (f": skipped, as there is no {needs}" if missing else ""), flush=True)
        return not missing

    record: dict[str, Any] = {"machine": str(machine), "peers": []}
    disagreements = 0
    if starts("sampler", "The sampler, ms", scenes):
        costs, disagreements = samplers.compare(machine, workloads, scenes, rows)
        record["peers"] = [name for name, row in rows.items() if row.is_peer]
        record["costs"] = costs
    if starts("native", "From C++, ms", scenes, program):
        samplers.compare_natively(machine, scenes, program)
    if starts("openimageio", "One thread, forward, ms", scenes and not machine.on_gpu, lookup):
        peer = filters.OpenImageIO(lookup)
        disagreements += samplers.compare_openimageio(machine, workloads, scenes, peer)
        rows["OpenImageIO"] = filters.Filter([peer], is_peer=True)
    if starts("quality", "Quality, dB", scenes, flags.workloads / "quality.py"):
        quality = importlib.import_module("quality")
        record["quality"] = samplers.score_quality(quality, flags.device, rows)
    if flags.json:
        draft = flags.json.with_name(flags.json.name + ".part")
        draft.write_text(json.dumps(record, default=dataclasses.asdict, indent=1))
        draft.replace(flags.json)
    if starts("operators", "The operators, ms", operations):
        flags.align_corners = False
        disagreements += operators.compare(machine, workloads, operations, flags)
    if starts("aligned", "grid_sample with aligned corners, ms", warps):
        flags.align_corners = True
        disagreements += operators.compare(machine, workloads, warps, flags)
    return 1 if disagreements else 0


if __name__ == "__main__":
    sys.exit(main())
