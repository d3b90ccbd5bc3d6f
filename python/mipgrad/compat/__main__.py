"""Runs a program unedited, with the drop-ins in place of nvdiffrast and DRTK.

usage: python -m mipgrad.compat SCRIPT [ARGUMENT ...]
       python -m mipgrad.compat -m MODULE [ARGUMENT ...]
"""

import runpy
import sys
from pathlib import Path

from mipgrad.compat import install


def main() -> int:
    words = sys.argv[1:]
    if words[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    if words in ([], ["-m"]):
        print(__doc__, file=sys.stderr)
        return 2
    install()
    if words[0] == "-m":
        sys.argv = words[1:]
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        return 0
    script = Path(words[0])
    if not script.exists():
        print(f"mipgrad.compat: {script}: there is no such file", file=sys.stderr)
        return 1
    # As Python itself would have them.
    sys.argv, sys.path[0] = words, str(script.resolve().parent)
    runpy.run_path(words[0], run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main())
