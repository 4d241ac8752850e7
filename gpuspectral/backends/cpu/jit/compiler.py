"""Decorators that compile and cache the loops with Numba, and a listener that announces each compilation.

This module and ``cache.py`` use private parts of Numba, so ``pyproject.toml`` bounds its version.
"""

import types
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, compiler, event, lowering
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering
from numba.extending import intrinsic, register_jitable

from gpuspectral.backends.cpu.jit.cache import enable_cache
from gpuspectral.core.csr import Function
from gpuspectral.results import announce_compiling


class _ShortLoopLowering(lowering.Lower):
    def pre_lower(self) -> None:
        """Keep LLVM from unrolling and vectorizing loops. On short rows that only adds mispredicted branches."""
        super().pre_lower()
        self.builder.function.attributes.add("optsize")


class _LinkOnlyLibrary(codegen.JITCodeLibrary):
    """The code of a subroutine, which is optimised and turned into machine code only within each entry point.

    Numba would also do both for the subroutine itself, and so again at every depth of the calls above it.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Numba asks this for the machine code's environment, once the library is finalised."""
        return types.SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


@register_pass(mutates_CFG=True, analysis_only=False)
class _ShortLoopPass(NativeLowering):
    _name, lowering_class = "short_loop_lowering", _ShortLoopLowering

    def run_pass(self, state: Any) -> bool:
        if state.flags.no_cpython_wrapper:
            state.library = _LinkOnlyLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().run_pass(state)


class _Pipeline(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [(_ShortLoopPass if step is NativeLowering else step, name) for step, name in pipeline.passes]
        pipeline.finalize()
        return [pipeline]


# Numba's annotations lack some of the options, and do not say that a compiled function keeps its signature.
_njit: Any = numba.njit
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
    "pipeline_class": _Pipeline,
}

# The loops cast arguments with these, since Numba would otherwise compile a function again for each type of argument,
# and for each literal. They are typed as ``Any`` so that a type checker accepts their results as plain numbers.
float32: Any = np.float32
int64: Any = np.int64
uint32: Any = np.uint32
uint64: Any = np.uint64


def entry_point(function: Function, allocates: bool = False) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk if a directory is writable."""
    return enable_cache(_njit(function, nogil=True, _nrt=allocates, forceinline=False, **_OPTIONS))


def allocating_entry_point(function: Function) -> Function:
    """Compile an entry point that creates arrays.

    That needs reference counting, which the other entry points turn off because it would halve their speed.
    """
    return entry_point(function, allocates=True)


def subroutine(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return _njit(function, no_cpython_wrapper=True, _nrt=False, forceinline=False, **_OPTIONS)


def allocating_subroutine(function: Function) -> Function:
    return _njit(function, no_cpython_wrapper=True, _nrt=True, forceinline=False, **_OPTIONS)


def allocator(function: Function) -> Function:
    """Leave a function as it is for Python, and let compiled code that allocates call it too."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Compile a subroutine that is always inlined, for inner loops where passing arrays costs more than the work."""
    return _njit(function, no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)


def inlined_early(function: Function) -> Function:
    """Inline a function into its only caller before either is compiled.

    If it were compiled as a subroutine, everything that it calls would be optimised one more time.
    """
    return _njit(function, inline="always")


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """In compiled code, ``prefetch(array, index)`` starts to load that element into the cache, and does not wait."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        elements = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(elements, [arguments[1]]), cgutils.voidptr_t)
        options = [cgutils.int32_t(value) for value in (0, 3, 1)]  # The data is to be read, and kept in every cache.
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(option.type for option in options)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *options])

    return numba.void(array, numba.int64), generate


prefetch: Any = intrinsic(_prefetch)


class _Announcer(event.Listener):
    """Numba tells this listener whenever it compiles a function that was not in the cache."""

    def on_start(self, event: Any) -> None:
        announce_compiling()

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
