"""The Python side of `native/races.h`: turning the detector off, and naming the source lines of a race."""

import contextlib
import re
import subprocess
from pathlib import Path

from .toolchain import NATIVE

# How the runtime names an instruction: the module's path, and an offset into it.
CODE_ADDRESS = re.compile(r"<([^<>]+)\+(0x[0-9a-f]+)>")
SOURCE_LINE = re.compile(r"^(.+):(\d+)", re.MULTILINE)

_detecting = True


def is_detecting():
    return _detecting


@contextlib.contextmanager
def without_race_detection():
    """Run every thread's launches without the detector and without preemption, which is faster on large inputs."""
    global _detecting
    previous = _detecting
    _detecting = False
    try:
        yield
    finally:
        _detecting = previous


def with_source_lines(message):
    """Replace each code address in `message` by its file and line."""
    return CODE_ADDRESS.sub(lambda address: _source_line(*address.groups()), message)


def _source_line(module, offset):
    """Of the functions inlined at `offset`, take the innermost one that is not the simulator's own."""
    try:
        frames = subprocess.run(["addr2line", "--inlines", "-e", module, offset], capture_output=True, text=True).stdout
    except FileNotFoundError:
        frames = ""
    lines = (f"{Path(file).name}:{line}" for file, line in SOURCE_LINE.findall(frames) if Path(file).parent != NATIVE)
    return next(lines, "an unknown line")
