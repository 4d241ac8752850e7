"""Every kernel, in every variant that the backend can ask for, compiles with NVRTC and keeps its work in registers."""

import importlib.resources

import pytest

from tests.simulator import compile_with_nvrtc

FILES = sorted(
    f.name[:-3] for f in (importlib.resources.files("gpuspectral") / "kernels").iterdir() if f.name[-3:] == ".cu"
)
TILES = {"products": (1, 2, 4), "multigrid": (1, 2, 4), "blocks": (4,)}
INTEGER_FILES = ("coarsening", "communities", "contraction", "refinement")
VARIANTS = [(file, "float64", 1) for file in FILES if file not in (*TILES, *INTEGER_FILES)]
VARIANTS += [(file, dtype, 1) for file in (*INTEGER_FILES, "totals") for dtype in ("int32", "int64")]
VARIANTS += [(file, dtype, tile) for file in TILES for dtype in ("float32", "float64") for tile in TILES[file]]


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize(("file", "dtype", "tile"), VARIANTS)
def test_kernels_compile_without_spills(file, dtype, tile, architecture):
    from gpuspectral.backends.cuda.launch import OPTIONS, THREADS, read_source

    source, names = read_source(file, dtype, tile)
    resources = compile_with_nvrtc(source, names, architecture, OPTIONS)
    assert names and set(resources) == set(names)
    for name, used in resources.items():
        assert (used.spill_stores, used.stack_frame) == (0, 0), name
        assert used.registers * THREADS <= 65536, name
