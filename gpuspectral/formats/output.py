"""Atomic output: a file is either written completely or left as it was."""

import os
import re
import shutil
import signal
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from gpuspectral.formats.files import COMPRESSORS, FilePath

MAX_LINKS = 40  # A path may lead through this many symbolic links, as on Linux.


def check_output(path: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """Raise an ``OSError`` if ``path`` cannot be written, or is one of ``inputs`` under any name."""
    if _is_stream(Path(path)):
        raise OSError(f"cannot write {path}: it is an open stream, such as standard output; give a file's name")
    target = Path(os.path.realpath(path))
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise IsADirectoryError(f"cannot write {path}: it is a folder; add a file name")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.exists():
        if not target.is_file():
            raise OSError(f"cannot write {path}: it is not a regular file")
        for source in inputs:
            if os.path.exists(source) and target.samefile(source):
                raise shutil.SameFileError(f"cannot write {path}: it is the input {source}; choose another name")
    if not os.access(target.parent, os.W_OK | os.X_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PermissionError(f"cannot write {path}: the file or its folder is read-only")


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a temporary binary file that replaces ``path`` if the ``with`` block succeeds.

    The output is compressed if ``path`` ends in ``.gz``, ``.bz2`` or ``.xz``.
    """
    check_output(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    compressor = COMPRESSORS.get(Path(path).suffix.lower())
    try:
        with _remove_on_termination(draft), draft.open("xb") as raw:
            if target.exists():
                shutil.copymode(target, draft)
            with compressor(raw, "wb") if compressor else nullcontext(raw) as file:
                yield file
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, f"cannot write it: {error.strerror or error}", os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _remove_on_termination(draft: Path) -> Iterator[None]:
    """Delete ``draft`` on SIGTERM, which by default ends the process without cleanup.

    If the program has its own handler, or this is not the main thread, no handler is installed.
    """

    def terminate(*_: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    is_ours = (
        threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    )
    with ExitStack() as restore:
        if is_ours:
            restore.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, terminate))
        yield


def _is_stream(path: Path) -> bool:
    """Whether ``path`` leads through a file descriptor. Renaming onto it would replace the file that is open there."""
    for _ in range(MAX_LINKS):
        if re.fullmatch(r"/dev/fd|/proc/.+/fd", os.path.realpath(path.parent)):
            return True
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return False
