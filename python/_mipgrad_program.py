"""The `mipgrad` command of a wheel, which shares the extension's copy of the kernels.

It stands outside the package, since importing that also imports NumPy and PyTorch.
"""

import os
import signal
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec


def main() -> int:
    # Python's own handler would wait for the program to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    package = find_spec("mipgrad")
    extension = package and PathFinder.find_spec(
        "mipgrad._native", package.submodule_search_locations
    )
    if extension is None or extension.loader is None:
        sys.exit("mipgrad: the package's extension module is missing. Install it again.")
    native = module_from_spec(extension)
    extension.loader.exec_module(native)
    if not hasattr(native, "run_program"):
        sys.exit("mipgrad: this build has no program, since MIPGRAD_BUILD_FIT was off.")
    return int(native.run_program([os.fsencode(word) for word in sys.argv[1:]], None))
