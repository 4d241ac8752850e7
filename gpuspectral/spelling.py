"""How messages spell an option: as a keyword argument or, while the command runs, as it is typed in a shell."""

import contextlib
import contextvars
import re
from collections.abc import Iterator

_is_command = contextvars.ContextVar("is_command", default=False)


@contextlib.contextmanager
def spell_for_the_command() -> Iterator[None]:
    token = _is_command.set(True)
    try:
        yield
    finally:
        _is_command.reset(token)


def option(name: str, value: object = None) -> str:
    """The option ``name`` as the user would write it, with its ``value`` if one is given.

    >>> option("max_iter"), option("header", False)
    ('max_iter', 'header=False')
    >>> with spell_for_the_command():
    ...     option("max_iter"), option("header", False)
    ('--max-iter', '--no-header')
    """
    text = repr(value) if isinstance(value, str) else f"{value:g}" if isinstance(value, float) else str(value)
    if not _is_command.get():
        return name if value is None else f"{name}={text}"
    flag = "-k" if name == "k" else f"--{name.replace('_', '-')}"
    if value is None:
        return flag
    if isinstance(value, bool):
        is_switch = name != "weights"  # --weights takes a word, which may also be a column's title.
        return (flag if value else f"--no-{name}") if is_switch else f"{flag} {text.lower()}"
    needs_no_quotes = isinstance(value, str) and re.fullmatch(r"[\w,.:]+", value)
    return f"{flag} {value if needs_no_quotes else text}"


def choose_wording(in_python: str, in_a_shell: str) -> str:
    """The one of two wordings that suits the user."""
    return in_a_shell if _is_command.get() else in_python
