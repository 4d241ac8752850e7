"""The disk cache of compiled functions, in place of Numba's own.

Numba's has an index that numbers a function's signatures, so two processes can give one number to different code. Here
a file's name is a hash of all that its code depends on, and the file appears whole or not at all.
"""

import contextlib
import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize
from numba.misc.appdirs import user_cache_dir

from gpuspectral.core import partition_options, partition_types

# A function's code depends on the files of all that it calls.
_SOURCES = [
    *sorted(Path(__file__).parent.glob("*.py")),
    Path(partition_types.__file__),
    Path(partition_options.__file__),
]
_SOURCE_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()
_CHECKSUM_BYTES = 32


def list_cache_directories() -> list[Path]:
    """Each is read, even if it is read-only. The first that accepts a file is written."""
    configured = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    first = Path(configured, "gpuspectral") if configured else Path(__file__).with_name("__pycache__")
    return [first, Path(user_cache_dir("numba", False), "gpuspectral")]


class FunctionCache(caching.NullCache):
    """The cache of one function. A file that cannot be read or written costs a compilation, and raises nothing."""

    def __init__(self, function: Callable) -> None:
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

    def _list_paths(self, signature: Any, codegen: Any) -> list[Path]:
        versions = numba.__version__, llvmlite.__version__, sys.implementation.cache_tag
        settings = [getattr(numba.config, name) for name in ("OPT", "BOUNDSCHECK")]
        key = repr((_SOURCE_DIGEST, versions, settings, codegen.magic_tuple(), list(map(str, signature))))
        name = f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.nbc"
        return [directory / name for directory in list_cache_directories()]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        for path in self._list_paths(sig, target_context.codegen()):
            with contextlib.suppress(OSError):
                data = path.read_bytes()
                if hashlib.sha256(payload := data[_CHECKSUM_BYTES:]).digest() == data[:_CHECKSUM_BYTES]:
                    return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        assert not cres.library.has_dynamic_globals, f"{self.name} holds an address of this process"
        payload = serialize.dumps(cres._reduce())
        for path in self._list_paths(sig, cres.codegen):
            temporary_path = path.with_suffix(f".{uuid.uuid4().hex}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)
                temporary_path.replace(path)
                return
            except OSError:
                with contextlib.suppress(OSError):
                    temporary_path.unlink()


def enable_cache(dispatcher: Any) -> Any:
    """Cache what a Numba ``dispatcher`` compiles. With ``NUMBA_DISABLE_JIT`` it is a plain function, and stays so."""
    if hasattr(dispatcher, "py_func"):
        dispatcher._cache = FunctionCache(dispatcher.py_func)
    return dispatcher
