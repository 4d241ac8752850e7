"""METIS's ``tpwgts`` files of target part weights.

Each line is ``part[-part][:load[-load]] = fraction``. Parts and loads (METIS's constraints) are numbered from 0.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpuspectral.errors import GraphError, quote
from gpuspectral.formats.files import FilePath, name_file_in_errors, read_text

RANGE = r"([0-9]+)(?:-([0-9]+))?"
ENTRY = re.compile(rf"{RANGE}(?::{RANGE})?=((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)")
NEGLIGIBLE = 1e-9  # Fractions that were meant to add up to 1 may miss it by this much.


class Entry(NamedTuple):
    """One line of the file. If ``loads`` is None, the fraction applies to every load."""

    line: int
    parts: slice
    loads: slice | None
    fraction: float


@dataclass(frozen=True)
class TargetFile:
    """The entries of a file. They become shares once the numbers of parts and of loads are known."""

    path: Path
    entries: list[Entry]

    @property
    def n_named_loads(self) -> int:
        return max((entry.loads.stop for entry in self.entries if entry.loads), default=0)

    def compute_shares(self, k: int, n_loads: int) -> np.ndarray:
        """The ``(k, n_loads)`` shares. A later line replaces an earlier one, and unlisted parts share what is left."""
        shares = np.zeros((k, n_loads))
        with name_file_in_errors(self.path):
            for line, parts, loads, fraction in self.entries:
                for what, span, count in (("part", parts, k), ("load", loads, n_loads)):
                    if span and span.stop > count:
                        raise GraphError(f"line {line}: there is no {what} {span.stop - 1}; the last is {count - 1}")
                shares[parts, loads or slice(None)] = fraction
            for load, column in enumerate(shares.T):
                is_unlisted, left = column == 0, 1 - column.sum()
                if not is_unlisted.any():
                    continue
                if left < NEGLIGIBLE:
                    raise GraphError(
                        f"the fractions{f' of load {load}' * (n_loads > 1)} add up to {column.sum():g}, "
                        f"which leaves nothing for part {is_unlisted.argmax()}"
                    )
                column[is_unlisted] = left / is_unlisted.sum()
        return shares


def read_targets(path: FilePath) -> TargetFile:
    """Read a ``tpwgts`` file. Blank lines and comments, which ``gpmetis`` refuses, are skipped."""
    with name_file_in_errors(Path(path)):
        lines = [re.sub(r"[%#].*", "", line).strip() for line in read_text(Path(path)).decode().split("\n")]
        return TargetFile(Path(path), [_parse_entry(line, text) for line, text in enumerate(lines, 1) if text])


def _parse_entry(line: int, text: str) -> Entry:
    match = ENTRY.fullmatch(re.sub(r"\s*([-:=])\s*", r"\1", text))
    if match is None:
        raise GraphError(f"line {line}: expected an entry such as '0 = 0.25' or '0-3:1 = 0.1', not {quote(text)}")
    first_part, last_part, first_load, last_load, fraction = match.groups()
    parts = slice(int(first_part), int(last_part or first_part) + 1)
    loads = slice(int(first_load), int(last_load or first_load) + 1) if first_load else None
    if any(span and span.start >= span.stop for span in (parts, loads)):
        raise GraphError(f"line {line}: a range in {quote(text)} runs backwards")
    if not 0 < float(fraction) <= 1:
        raise GraphError(f"line {line}: a part's fraction must be above 0 and at most 1, not {fraction}")
    return Entry(line, parts, loads, float(fraction))
