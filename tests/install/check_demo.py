"""Checks a fit of the demo and its renders: check_demo.py REPORT RENDERS"""

import json
import sys
from pathlib import Path

report = json.loads(Path(sys.argv[1]).read_bytes())
assert report["held_out"]["psnr_aligned"] > 34.5, report["held_out"]
held_out = [photo["name"] for photo in report["photos"] if photo["held_out"]]
assert held_out
for name in held_out:
    assert (Path(sys.argv[2]) / name).read_bytes().startswith(b"\x89PNG"), name
