"""Generates a capture of any size, fits it, and prints the fit's time and peak host memory.

    python benchmarks/large_fit.py FOLDER --photos 200 --width 6000 --faces 2000000 -- --size 8192

The subject is a lumpy ring with detail at every scale, and its mesh has no UVs. The photos are
JPEGs with wrong exposures and slightly wrong poses. A folder that has a capture is used as it is.
"""

import argparse
import json
import math
import multiprocessing
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
RING_RADIUS, TUBE_RADIUS = 1.0, 0.4
HELD_OUT = 3
POSE_ERROR_PIXELS = 1.0


def ring(u: Any, v: Any) -> Floats:
    around, across = 2 * np.pi * u, 2 * np.pi * v
    lumps = 0.08 * np.sin(9 * around) * np.sin(4 * across + 2 * np.sin(3 * around))
    tube = TUBE_RADIUS * (1 + lumps + 0.01 * np.sin(70 * around + 23 * across))
    out = RING_RADIUS + tube * np.cos(across)
    return np.stack([out * np.cos(around), out * np.sin(around), tube * np.sin(across)], -1)


def write_ply(path: Path, faces: int, with_uvs: bool) -> None:
    rows = round(math.sqrt(faces / 5))
    columns = round(faces / 2 / rows)
    u, v = np.meshgrid(np.linspace(0, 1, columns + 1), np.linspace(0, 1, rows + 1))
    vertices = np.concatenate([ring(u % 1, v % 1), np.stack([u, v], -1)], -1)
    index = np.arange(u.size).reshape(u.shape)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    triangles = np.zeros(2 * a.size, [("count", "u1"), ("corners", "<i4", 3)])
    triangles["count"], triangles["corners"] = 3, np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)
    names = "xyzst" if with_uvs else "xyz"
    header = [
        "ply\nformat binary_little_endian 1.0",
        f"element vertex {u.size}",
        *(f"property float {name}" for name in names),
        f"element face {len(triangles)}\nproperty list uchar int vertex_indices\nend_header\n",
    ]
    body = vertices[..., : len(names)].astype("<f4").tobytes() + triangles.tobytes()
    path.write_bytes("\n".join(header).encode() + body)


def looking(eye: Floats, target: Floats) -> Floats:
    """Camera to world, looking along −z."""
    back = (eye - target) / np.linalg.norm(eye - target)
    right = np.cross([0.05, 0.02, 1.0], back)
    right /= np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3] = np.stack([right, np.cross(back, right), back, eye], -1)
    return pose


def place_camera(number: int) -> tuple[Floats, Floats]:
    """The eye and what it looks at. Any run of numbers is spread evenly over the ring."""
    u, tilt = number * 0.7548776662 % 1, (number * 0.5698402910 % 1 - 0.5) * 4.2
    outward = np.array([math.cos(2 * math.pi * u), math.sin(2 * math.pi * u), 0])
    away = math.cos(tilt) * outward + np.array([0, 0, math.sin(tilt)])
    return RING_RADIUS * outward + 1.35 * away, RING_RADIUS * outward


def generate(folder: Path, photos: int, width: int, height: int, faces: int) -> None:
    import torch
    from PIL import Image

    import mipgrad
    from mipgrad import fitting

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    paint = torch.zeros(1, 3, 4, 10, device=device)
    while paint.shape[2] < 0.6 * width:
        paint = torch.nn.functional.interpolate(paint, scale_factor=2.0, mode="bicubic")
        paint += 0.15 * torch.randn_like(paint[:, :1]) + 0.05 * torch.randn_like(paint)
    texture = mipgrad.pyramid((0.6 * torch.sigmoid(2 * paint)).permute(0, 2, 3, 1).contiguous())

    folder.mkdir(parents=True, exist_ok=True)
    write_ply(folder / "mesh.ply", faces, with_uvs=True)
    rasterizer = fitting.Rasterizer(fitting.load_mesh(folder / "mesh.ply"), device)
    write_ply(folder / "mesh.ply", faces, with_uvs=False)

    def save(pixels: NDArray[np.uint8], name: str) -> None:
        Image.fromarray(pixels).save(folder / name, quality=92)

    focal, frames, saving = 1.1 * width, [], []
    with ThreadPoolExecutor(os.cpu_count()) as savers:
        for number in range(photos + HELD_OUT):
            eye, target = place_camera(number)
            rotation = (looking(eye, target)[:3, :3] * [1, -1, -1]).T
            camera = fitting.Camera.pinhole(
                width, height, (focal, focal), (width / 2, height / 2), rotation, -rotation @ eye
            )
            seen = rasterizer.rasterize(camera)
            linear = mipgrad.sample(texture, seen.uv, seen.jacobian, footprint="box")[0]
            if number < photos:
                linear *= math.exp(random.normal(0, 0.12))
                target = target + random.normal(0, POSE_ERROR_PIXELS * 1.35 / focal, 3)
            linear = torch.where(seen.mask[0, ..., None] > 0, linear, 0.1).clamp(0.004, 1)
            srgb = (255 * (1.055 * linear ** (1 / 2.4) - 0.055)).round().byte()
            name = f"{number:04}.jpg"
            saving.append(savers.submit(save, srgb.cpu().numpy(), name))
            if len(saving) > 32:
                saving.pop(0).result()
            frames.append({"file_path": name, "transform_matrix": looking(eye, target).tolist()})
    for saved in saving:
        saved.result()
    (folder / "holdout.txt").write_text("\n".join(f"{photos + i:04}.jpg" for i in range(HELD_OUT)))
    calibration = {"fl_x": focal, "fl_y": focal, "w": width, "h": height, "frames": frames}
    (folder / "transforms.json").write_text(json.dumps(calibration))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=200)
    parser.add_argument("--width", type=int, default=6000)
    parser.add_argument("--height", type=int, help="two thirds of the width by default")
    parser.add_argument("--faces", type=int, default=2_000_000)
    own, fit_options = sys.argv[1:], []
    if "--" in own:
        own, fit_options = own[: own.index("--")], own[own.index("--") + 1 :]
    given = parser.parse_args(own)
    folder = given.folder

    if not any(folder.glob("transforms*.json")):
        # In a process of its own, so that its memory is neither held nor counted afterwards.
        sizes = (given.photos, given.width, given.height or given.width * 2 // 3, given.faces)
        generator = multiprocessing.Process(target=generate, args=(folder, *sizes))
        generator.start()
        generator.join()
        if generator.exitcode != 0:
            sys.exit(f"Generating the capture failed with status {generator.exitcode}")

    outputs = ["-o", folder / "fitted.glb", "--report", folder / "report.json"]
    words = [sys.executable, "-m", "mipgrad", "fit", folder, *outputs, *fit_options]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, words, os.environ), 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"The fit failed with status {os.waitstatus_to_exitcode(status)}")
    print(f"{seconds:.1f} s, {usage.ru_maxrss / 2**20:.2f} GiB of host memory at the peak")
    print("Seconds by stage:", json.loads((folder / "report.json").read_text())["timings"])


if __name__ == "__main__":
    main()
