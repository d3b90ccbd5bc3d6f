"""Running the mipgrad program, on a capture that tests may spoil."""

import json
import os
import shutil
import subprocess
from pathlib import Path

DEMO = Path(__file__).parents[2] / "assets" / "demo"


def command(*arguments):
    return [Path(os.environ["MIPGRAD_BIN"]) / "mipgrad", *map(str, arguments)]


def mipgrad(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def copy_demo(folder, photos):
    shutil.copytree(DEMO, folder)
    for name, count in (("transforms_train.json", photos), ("transforms_test.json", 1)):
        document = json.loads((folder / name).read_text())
        document["frames"] = document["frames"][:count]
        (folder / name).write_text(json.dumps(document))
    return folder


def first_photo(capture):
    frames = json.loads((capture / "transforms_train.json").read_text())["frames"]
    return capture / (frames[0]["file_path"] + ".png")
