"""Builds CUDA source for the emulator with g++, cached by content."""

import ctypes
import fcntl
import functools
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

from .errors import KernelError

NATIVE = Path(__file__).parent / "native"
CACHE = Path(tempfile.gettempdir()) / f"gpuspectral-simulator-{os.getuid()}"
SANITIZE = os.environ.get("SIMULATOR_SANITIZE") == "1"

COMMON_FLAGS = ["-std=c++17", "-shared", "-fPIC", "-pipe", "-fno-exceptions", "-fno-strict-aliasing", f"-I{NATIVE}"]
RUNTIME_FLAGS = ["-O2", "-fcf-protection=none", "-U_FORTIFY_SOURCE"]
MODULE_FLAGS = ["-O1", "-ffp-contract=off", "-fno-math-errno", "-fno-gnu-unique", "-fno-threadsafe-statics"]
MODULE_FLAGS += ["-fwhole-program", "-Wl,-Bsymbolic", "-Werror=return-type", "-fno-sanitize-recover=all"]
RACE_FLAGS = []
if SANITIZE:
    RUNTIME_FLAGS += ["-DEMULATOR_SANITIZE"]
    # Fibers are abandoned mid-frame, which would leave stale stack poison.
    MODULE_FLAGS += ["-g", "-fsanitize=address,undefined", "--param=asan-stack=0"]
else:
    # Without the default libraries, these checks call the runtime's handlers rather than UBSan's.
    MODULE_FLAGS += ["-fsanitize=bounds,alignment", "-nodefaultlibs"]
    # Likewise every load and store calls a hook in native/access_hooks.h. Line tables let a race name its lines.
    RACE_FLAGS += ["-fsanitize=thread", "--param=tsan-distinguish-volatile=1", "-g1", "-fno-plt"]
    RACE_FLAGS += ["--param=tsan-instrument-func-entry-exit=0"]
if os.environ.get("SIMULATOR_UCONTEXT") == "1":
    RUNTIME_FLAGS += ["-DEMULATOR_UCONTEXT"]

PRELUDE = '#include "language.h"\n#include "cooperation.h"\n#include "export.h"\n#line 1 "kernel.cu"\n'
DYNAMIC_SHARED = re.compile(r"extern\s+__shared__\s+(?:(?:__align__|alignas)\(.*?\)[ \t]+)?([^;]+?)\s+(\w+)\s*\[\s*\];")


@functools.cache
def _native_text():
    return [path.read_text() for path in sorted(NATIVE.iterdir())]


def _build(text, flags):
    """Return the path of the shared object for `text`. Parallel workers wait for one another's builds."""
    digest = hashlib.sha256(repr((text, flags, _native_text())).encode()).hexdigest()[:32]
    library = CACHE / f"{digest}.so"
    if library.exists():
        return library
    CACHE.mkdir(mode=0o700, exist_ok=True)
    with library.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not library.exists():
            partial = library.with_suffix(f".{os.getpid()}")
            command = ["g++", *COMMON_FLAGS, "-xc++", "-", "-xnone", *flags, "-o", partial]
            environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
            result = subprocess.run(command, input=text, text=True, capture_output=True, env=environment)
            if result.returncode:
                raise KernelError(f"g++ could not build the source:\n{result.stderr}")
            partial.replace(library)
    return library


@functools.cache
def _runtime_path():
    if SANITIZE and "libasan" not in os.environ.get("LD_PRELOAD", ""):
        raise KernelError("SIMULATOR_SANITIZE=1 needs LD_PRELOAD=$(g++ -print-file-name=libasan.so)")
    return _build('#include "runtime.cpp"\n', RUNTIME_FLAGS)


@functools.cache
def launcher():
    """The runtime's entry point. PyDLL keeps the GIL during a call, which protects the runtime's global state."""
    launch = ctypes.PyDLL(str(_runtime_path())).emulator_launch
    launch.argtypes = [ctypes.c_char_p]
    launch.restype = ctypes.c_char_p
    return launch


@functools.cache
def load_kernel(source, name, options, detects_races):
    """Build one kernel of `source`. It runs several times faster without the hooks of the race detector.

    Return its parameter types, whether it can write through each, its thread function and its shared-memory anchor.
    """
    source = DYNAMIC_SHARED.sub(r"\1* const \2 = static_cast<\1*>(emulator::dynamic_shared_memory());", source)
    definitions = [option for option in options if option.startswith(("-D", "-U", "-I"))]
    flags = [*MODULE_FLAGS, *RACE_FLAGS * detects_races, *definitions, str(_runtime_path()), "-lm", "-lc", "-lgcc"]
    library = ctypes.PyDLL(str(_build(f"{PRELUDE}{source}\nEMULATOR_EXPORT({name})\n", flags)))
    description = ctypes.create_string_buffer(4096)
    library.emulator_describe(description)
    thread = ctypes.cast(library.emulator_thread, ctypes.c_void_p).value
    anchor = ctypes.cast(library.emulator_shared_anchor, ctypes.c_void_p).value
    codes = description.value.decode().split()
    return [code.rstrip("!") for code in codes], [code.endswith("!") for code in codes], thread, anchor
