"""The options that ``partition``, ``refine`` and ``evaluate`` share."""

import os
import re
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, BadParameter, Option


def parse_k(text: str) -> int | tuple[int, ...]:
    """Give the number of parts, or that at each level of nested parts.

    >>> parse_k("8"), parse_k("8,4"), parse_k("8x4")
    (8, (8, 4), (8, 4))
    """
    levels = [level.strip() for level in re.split("[,xX]", text)]
    # A leading zero is refused, since 1,024 is more likely one number than two levels.
    if not all(re.fullmatch("[1-9][0-9]*", level) for level in levels):
        raise BadParameter(f"expected a number from 1, such as 32, or nested parts, such as 8,4, not {text!r}")
    return int(levels[0]) if len(levels) == 1 else tuple(map(int, levels))


def parse_imbalance(text: str | float) -> float | list[float]:
    numbers = _parse_numbers(str(text))
    if numbers is None:
        raise BadParameter(f"expected a fraction, such as 0.03, or one for each load, such as 0.03,0.1, not {text!r}")
    return numbers[0] if len(numbers) == 1 else numbers


def parse_targets(text: str) -> list[float] | str:
    """Give the shares, or the name of the file that holds them."""
    numbers = _parse_numbers(text)
    if numbers is None and not os.path.exists(text):
        raise BadParameter(f"--targets takes numbers between commas, such as 2,1,1, or a file, and {text!r} is neither")
    return numbers or text


def _parse_numbers(text: str) -> list[float] | None:
    try:
        return [float(word) for word in re.split(r"\s*,\s*|\s+", text.strip())]
    except ValueError:
        return None


PartsName = Annotated[
    str,
    Argument(metavar="PARTS", help="Each vertex's part: one number a line, as gpmetis writes, or a table from -o."),
]
Targets = Annotated[
    Any,
    Option(
        parser=parse_targets, metavar="A,B,...|FILE", help="Unequal shares, one for each part, or a METIS tpwgts file."
    ),
]


@dataclass(frozen=True)
class Constraints:
    """What the parts must satisfy."""

    imbalance: Annotated[
        Any,
        Option(
            parser=parse_imbalance,
            metavar="X[,Y,...]",
            help="How far a part may exceed its share: 0.03 is 3%. Give one number, or one for each vertex weight.",
        ),
    ] = 0.03
    min_share: Annotated[
        float | None,
        Option(metavar="X", help="The least that a part may have of its share.", show_default="1 - 5 * imbalance"),
    ] = None
    targets: Targets = None
    connected: Annotated[bool, Option("--connected", help="Keep each part in one piece.")] = False
    fixed: Annotated[
        str | None,
        Option(metavar="FILE", help="Pin vertices to parts: a part or -1 a line, or a table of names and parts."),
    ] = None

    def check(self, k: int | None) -> None:
        """Refuse bad values before a large file is read. ``k`` is None if it is not known yet."""
        from gpuspectral.cuts.balance import Balance

        shares = self.targets if isinstance(self.targets, list) else None
        Balance.from_options((k or len(shares)) if shares else 1, shares, self.imbalance, self.min_share)
