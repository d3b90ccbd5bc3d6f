"""Installs packages from conda-forge, with no conda program: conda_install.py FOLDER PACKAGE..."""

import asyncio
import os
import sys

import rattler


async def install(folder: str, *packages: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, folder, show_progress=sys.stdout.isatty())


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    os._exit(0)  # Its threads may otherwise abort the interpreter while that shuts down.
