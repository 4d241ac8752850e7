"""What the user sees and presses: the summary, complaints, the progress display and Ctrl-C."""

from __future__ import annotations

import json
import math
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gpuspectral.results import Progress

Display = Callable[[Progress], None]


def print_summary(rows: Mapping[str, str]) -> None:
    width = max(map(len, rows))
    print("\n".join(f"{title:<{width}}  {_make_printable(text)}" for title, text in rows.items()), flush=True)


def print_json(fields: Mapping[str, Any]) -> None:
    """JSON has no infinity, so a number that is not finite becomes null."""
    finite = {name: None if isinstance(x, float) and not math.isfinite(x) else x for name, x in fields.items()}
    print(json.dumps(finite, allow_nan=False), flush=True)


def complain(kind: str, message: str) -> None:
    print(f"gpuspectral: {kind}: {_make_printable(message.strip())}", file=sys.stderr, flush=True)


def format_number(value: float) -> str:
    """Whole numbers in full, and others to six digits.

    >>> format_number(1234567.0), format_number(0.000123456789)
    ('1,234,567', '0.000123457')
    """
    return f"{int(value):,}" if float(value).is_integer() and abs(value) < 1e15 else f"{value:,.6g}"


def format_count(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_cut_size(weight: float, weighted: bool) -> str:
    return f"weight {format_number(weight)}" if weighted else format_count(int(weight), "edge")


@contextmanager
def display_progress() -> Iterator[Display]:
    """A ``progress=`` callback. It draws a bar if stderr is a terminal, and clears it afterwards."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from gpuspectral.cli.bar import Bar

    with Bar() as bar:
        bar.console.show_cursor()  # Ctrl-C ends the process with no chance to bring it back.
        yield bar.show


@contextmanager
def on_interrupt(handler: Any) -> Iterator[None]:
    """Let ``handler`` take Ctrl-C, unless the process was started to ignore it."""
    previous = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, previous if previous is signal.SIG_IGN else handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _make_printable(text: str) -> str:
    """``text`` on one line, with nothing in it that a terminal would act on."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
