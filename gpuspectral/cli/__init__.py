"""The ``gpuspectral`` command. NumPy and the rest load once a command runs, so that ``--help`` is quick."""

import io
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack

from gpuspectral.cli.terminal import complain, on_interrupt
from gpuspectral.errors import DeviceError, ShortfallError
from gpuspectral.spelling import spell_for_the_command


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status: 2 for a usage error, and 1 for any other."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Python's own handler would wait for a long call into SciPy or CUDA to return.
    with on_interrupt(signal.SIG_DFL), warnings.catch_warnings(), spell_for_the_command(), ExitStack() as restore:
        warnings.showwarning = lambda message, *_, **__: complain("warning", str(message))
        return _run_for_status(words, restore)


def _run_for_status(words: list[str], restore: ExitStack) -> int:
    import typer

    from gpuspectral.cli.app import app

    try:
        if "--mpi" in words:
            from gpuspectral.cli.ranks import silence_later_ranks

            silence_later_ranks(restore)
        return typer.main.get_command(app).main(words or ["--help"], "gpuspectral", standalone_mode=False) or 0
    except typer.TyperException as error:
        command = context.command_path if (context := getattr(error, "ctx", None)) else "gpuspectral"
        fault = " ".join(error.format_message().split()).removeprefix("Invalid value: ").replace("Value error, ", "")
        complain("error", f"{fault.rstrip('.')}; see '{command} --help'")
        return 2
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        complain("error", _explain(error))
        return 1


def _explain(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if isinstance(error, MemoryError):
        return f"out of memory: {str(error) or 'the graph is too large for this machine'}"
    if isinstance(error, ValueError | ImportError | DeviceError | ShortfallError):
        return str(error)
    return f"unexpected {type(error).__name__}: {error}; set PYTHONDEVMODE=1 to see where"
