"""A small capture whose photos are worked out in closed form. It needs only NumPy."""

import json
import struct
import zlib

import numpy as np

WIDTH, HEIGHT, FOCAL = 64, 48, 60.0
CAMERAS = [(0.0, 0.0, 3.0), (0.4, 0.1, 2.6), (-0.3, -0.2, 2.8), (0.1, 0.2, 2.9)]
SQUARE = """v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0
vt 0.1 0.1\nvt 0.9 0.1\nvt 0.9 0.9\nvt 0.1 0.9
f 1/1 2/2 3/3\nf 1/1 3/3 4/4
"""


def wall_colour(uv):
    """In linear light."""
    u, v = uv[..., 0], uv[..., 1]
    return np.stack([0.1 + 0.6 * u, 0.1 + 0.6 * v, 0.4 + 0.2 * np.sin(6 * u) * np.cos(5 * v)], -1)


def wall_uv(camera):
    """What each pixel of a camera that looks along −z sees of the plane z = 0."""
    column, row = np.meshgrid(np.arange(WIDTH) + 0.5, np.arange(HEIGHT) + 0.5)
    x = camera[0] + (column - WIDTH / 2) / FOCAL * camera[2]
    y = camera[1] - (row - HEIGHT / 2) / FOCAL * camera[2]
    return np.stack([0.5 + 0.4 * x, 0.5 - 0.4 * y], -1)


def png(linear):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    srgb = np.round(255 * (1.055 * linear ** (1 / 2.4) - 0.055)).astype(np.uint8)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, 2, 0, 0, 0))
    rows = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in srgb)))
    return b"\x89PNG\r\n\x1a\n" + header + rows + chunk(b"IEND", b"")


def write_wall_capture(folder):
    frames = []
    for number, camera in enumerate(CAMERAS):
        (folder / f"{number}.png").write_bytes(png(wall_colour(wall_uv(camera).clip(0, 1))))
        pose = np.eye(4)
        pose[:3, 3] = camera
        frames.append({"file_path": f"{number}.png", "transform_matrix": pose.tolist()})
    calibration = {"fl_x": FOCAL, "fl_y": FOCAL, "w": WIDTH, "h": HEIGHT, "frames": frames}
    (folder / "transforms.json").write_text(json.dumps(calibration))
    (folder / "mesh.obj").write_text(SQUARE)
    (folder / "holdout.txt").write_text("3.png\n")
    return folder
