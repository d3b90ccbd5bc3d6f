"""Fits a texture to a capture with a loss of your own: own_loss.py CAPTURE OUT.glb"""

import sys

import torch

import mipgrad
from mipgrad import fitting


def main(folder: str, output: str, size: int = 512, epochs: int = 10) -> float:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    capture = fitting.load_capture(folder)
    assert capture.mesh is not None, "the capture needs a mesh with UVs"
    rasterizer = fitting.Rasterizer(capture.mesh, device)
    photos = [photo for photo in capture.photos if not photo.held_out]
    views = [(*rasterizer.rasterize(p.camera), *fitting.load_photo(p, device)) for p in photos]

    shape = (1, capture.mesh.page_count * size, size, 3)
    texture = torch.full(shape, 0.2, device=device, requires_grad=True)
    optimizer = torch.optim.Adam([texture], lr=0.02)
    for _ in range(epochs):
        for uv, jacobian, mask, colour, weight in views:
            error = mipgrad.sample(texture, uv, jacobian, footprint="box") - colour
            loss = (error.abs() * (mask * weight)[..., None]).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    fitting.save_model(output, capture.mesh, texture)
    return float(loss.item())


if __name__ == "__main__":
    print(f"loss {main(sys.argv[1], sys.argv[2]):.4f}")
