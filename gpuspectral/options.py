"""Checks of scalar arguments, shared so that every function words its error messages alike."""

import math
import numbers
from collections.abc import Collection, Sequence

from gpuspectral.spelling import option


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{_spell_subject(name)} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_integer(name: str, value: object, low: int, high: int | None = None, limit: str = "") -> int:
    """Return ``value`` as an int in ``[low, high]``. ``limit`` explains the upper bound in the error message."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    bounds = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise ValueError(
        f"{_spell_subject(name)} must be an integer {bounds}{f' ({limit})' if limit else ''}, not {value!r}"
    )


def check_real(name: str, value: object, low: float, high: float = math.inf, *, above: bool = False) -> float:
    """Return ``value`` as a finite float in ``[low, high]``, or in ``(low, high]`` with ``above``."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (low < number if above else low <= number) and number <= high:
            return number
    bounds = f"{'above' if above else 'of at least'} {low:g}" + (f" and at most {high:g}" if high < math.inf else "")
    raise ValueError(f"{_spell_subject(name)} must be a number {bounds}, not {value!r}")


def check_seed(seed: object) -> int:
    return check_integer("seed", seed, 0)


def parse_column_labels(columns: str | Sequence[str | int] | None) -> tuple[str, ...] | None:
    """Return the titles or positions in the option ``columns``, which is a sequence or a comma-separated string."""
    listed = columns.split(",") if isinstance(columns, str) else columns
    return None if listed is None else tuple(str(title).strip() for title in listed)


def _spell_subject(name: str) -> str:
    """An option as the user would write it. A description, such as "the number of vertices", stays as it is."""
    return option(name) if name.isidentifier() else name
