"""The rules of the layers that include paths can't enforce."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ["apps", "benchmarks", "include", "kernels", "python", "src"]
SYSTEM_HEADER = re.compile(
    r"(sys|linux|asm|arpa|net|netinet|mach)/.*|(dirent|dlfcn|execinfo|fcntl|ftw|glob|grp|io|malloc"
    r"|netdb|poll|pthread|pwd|sched|semaphore|signal|spawn|syscall|termios|unistd|utime|windows)\.h"
)


def includes():
    """(file, header) for all of the product."""
    return [
        (path.relative_to(ROOT).as_posix(), header)
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cpp", ".cu", ".cuh")
        for header in re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', path.read_text(), re.MULTILINE)
    ]


def test_only_the_platform_layer_includes_system_headers():
    found = [(file, header) for file, header in includes() if SYSTEM_HEADER.fullmatch(header)]
    assert ("src/platform/linux/pages.cpp", "sys/mman.h") in found
    assert [(file, header) for file, header in found if not file.startswith("src/platform/")] == []


def test_no_include_climbs_out_of_its_folder():
    assert [(file, header) for file, header in includes() if "../" in header] == []
