"""Installs Python and a build of PyTorch for the CPU alone: install_cpu_torch.py FOLDER

PyPI's PyTorch for Linux doesn't import without gigabytes of NVIDIA's libraries, and Debian's is too
old. This one is conda-forge's, through py-rattler, so that no conda program is needed.
"""

import asyncio
import sys

import rattler

PACKAGES = ["python 3.12.*", "pytorch 2.10.* cpu_generic*"]


async def install(folder: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=machine)
    await rattler.install(records, folder)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
