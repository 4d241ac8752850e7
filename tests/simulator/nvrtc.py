"""Compiles kernels for a real GPU, which takes NVRTC but no driver."""

import re
from dataclasses import dataclass

from cupy_backends.cuda.libs import nvrtc

from .errors import KernelError

# What CuPy adds to the options of every RawModule.
CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")
CUPY_STANDARD = "--std=c++17"
VERSION = nvrtc.getVersion()  # This loads the library, which imports the real CuPy, before the stand-in replaces it.


@dataclass(frozen=True)
class KernelResources:
    """What ptxas reports for one kernel. All but `registers` are bytes."""

    registers: int
    stack_frame: int
    spill_stores: int
    spill_loads: int
    shared_memory: int


def compile_with_nvrtc(source, name_expressions, arch="sm_80", options=()) -> dict[str, KernelResources]:
    """Compile as `cupy.RawModule` would for `arch` ("sm_90" or 90), or raise `KernelError` with the log."""
    names = list(name_expressions)
    options = [*options, *CUPY_OPTIONS, f"-arch=sm_{str(arch).removeprefix('sm_')}", "--ptxas-options=-v"]
    if not any(option.startswith(("-std", "--std")) for option in options):
        options.append(CUPY_STANDARD)
    if VERSION >= (12, 9):
        options.append("--no-cache")  # A cached compilation has no ptxas report.
    program = nvrtc.createProgram(source, "kernel.cu", (), ())
    try:
        for name in names:
            nvrtc.addNameExpression(program, name)
        nvrtc.compileProgram(program, options)
        log = nvrtc.getProgramLog(program)
        return {name: _resources(log, nvrtc.getLoweredName(program, name)) for name in names}
    except nvrtc.NVRTCError as error:
        raise KernelError(f"NVRTC could not compile {names}:\n{nvrtc.getProgramLog(program)}") from error
    finally:
        nvrtc.destroyProgram(program)


def _resources(log, symbol):
    report = re.search(rf"Function properties for {re.escape(symbol)}\n.*?Used \d+ registers[^\n]*", log, re.DOTALL)
    if report is None:
        raise KernelError(f"ptxas did not report on {symbol}:\n{log}")

    def number(unit):
        found = re.search(rf"(\d+) {unit}", report[0])
        return int(found[1]) if found else 0

    return KernelResources(
        registers=number("registers"),
        stack_frame=number("bytes stack frame"),
        spill_stores=number("bytes spill stores"),
        spill_loads=number("bytes spill loads"),
        shared_memory=number("bytes smem"),
    )
