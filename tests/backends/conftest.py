"""The matrices that every step is tested on."""

import dataclasses
import functools

import pytest

import gpuspectral as gs
from tests import simulator
from tests.conftest import SIMULATED
from tests.graphs import lattice, no_edges, tangle

SHAPES = {
    "mesh": lambda: lattice(19, 27),
    "hubs and empty rows": lambda: tangle(2601, 4, hubs=(33, 65, 1024, 1025, 2300), isolated=200),
    "weighted hubs": lambda: tangle(1301, 7, hubs=(70, 1200), isolated=30, weighted=True),
    "dense": lambda: tangle(257, 130, weighted=True),
    "no edges": lambda: no_edges(33),
}

# A shape, the type of its offsets, and the index at which kernels see its first entry.
LAYOUTS = [(name, width, 0) for name in SHAPES for width in ("int32", "int64")]
# These shapes have short rows, long rows and rows of several chunks, with weights and without.
LAYOUTS += [("weighted hubs", "int64", 2**31), ("weighted hubs", "int64", 2**32)]
LAYOUTS += [("hubs and empty rows", "int64", 2**32)]


@functools.cache
def adjacency_of(name, width):
    adjacency = gs.as_graph(SHAPES[name]()).csr
    return dataclasses.replace(adjacency, offsets=adjacency.offsets.astype(width))


@pytest.fixture(params=LAYOUTS, ids=lambda layout: "-".join(map(str, layout)))
def csr(request):
    """An adjacency on the host. In some layouts, kernels that get its offsets see them shifted past 32 bits."""
    name, width, shift = request.param
    adjacency = adjacency_of(name, width)
    if not shift:
        yield adjacency
    elif SIMULATED:
        with simulator.shifted_offsets(adjacency.offsets, shift):
            yield adjacency
    else:
        pytest.skip("only the simulator can shift offsets")
