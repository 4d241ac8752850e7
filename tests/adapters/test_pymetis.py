"""``gpuspectral.pymetis``, against pymetis itself."""

import inspect
import subprocess
import sys

import numpy as np
import pytest

import gpuspectral as gs
from gpuspectral import pymetis as ours

theirs = pytest.importorskip("pymetis")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

MESH = gs.gallery.delaunay(900).adjacency()
LISTS = MESH.tolil().rows.tolist()
CSR = ours.CSRAdjacency(MESH.indptr, MESH.indices)
ROWS = np.repeat(np.arange(900), np.diff(MESH.indptr))
CROWDED = np.where(gs.gallery.points(900)[:, 0] < 0.3, 5, 1)
GRAPHS = {
    "lists": lambda module: {"adjacency": LISTS},
    "dict": lambda module: {"adjacency": dict(reversed(list(enumerate(LISTS))))},
    "arrays": lambda module: {"adjacency": [np.array(row) for row in LISTS]},
    "csr": lambda module: {"adjacency": module.CSRAdjacency(MESH.indptr, MESH.indices)},
    "their csr": lambda module: {"adjacency": theirs.CSRAdjacency(MESH.indptr.tolist(), MESH.indices.tolist())},
    "xadj": lambda module: {"xadj": MESH.indptr, "adjncy": MESH.indices},
}


def cut_of(labels, weights=1):
    labels = np.array(labels)
    return ((labels[ROWS] != labels[MESH.indices]) * weights).sum() // 2


def test_the_signature_is_pymetis_s():
    def parameters(function):
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    for name in ("part_graph", "CSRAdjacency", "GraphPartition", "zero_copy_dtype"):
        assert parameters(getattr(ours, name)) == parameters(getattr(theirs, name))
    assert all(value == getattr(theirs.ObjType, value.name) for value in ours.ObjType)
    assert all(getattr(ours.Options(), name) == getattr(theirs.Options(), name) for name in ours.OPTIONS)


@pytest.mark.parametrize("form", GRAPHS)
def test_each_form_of_graph_gives_a_result_like_pymetis_s(form):
    found, expected = (module.part_graph(4, **GRAPHS[form](module)) for module in (ours, theirs))
    assert list(map(type, found)) == list(map(type, expected))
    assert found.edge_cuts == cut_of(found.vertex_part) <= 1.1 * expected.edge_cuts
    assert np.bincount(found.vertex_part).tolist() == [225] * 4


def test_weights_and_shares_mean_what_they_do_in_pymetis():
    eweights, shares = 1 + (ROWS + MESH.indices) % 7, [0.5, 0.3, 0.2]
    for module in (ours, theirs):
        cut, labels = module.part_graph(3, LISTS, vweights=CROWDED, eweights=eweights, tpwgts=shares)
        assert cut == cut_of(labels, eweights)
        assert np.bincount(labels, CROWDED) / CROWDED.sum() == pytest.approx(shares, abs=0.01)


def test_lumpy_weights_do_not_spoil_the_cut():
    lists, weights = gs.gallery.delaunay(60).adjacency().tolil().rows, np.random.default_rng(0).integers(1, 100, 60)
    found, expected = (module.part_graph(2, lists, vweights=weights) for module in (ours, theirs))
    assert found.edge_cuts <= 1.2 * expected.edge_cuts


@pytest.mark.parametrize("layout", [np.ravel, np.asarray])
def test_several_loads(layout):
    loads, shares = np.column_stack([np.ones(900, int), CROWDED]), np.array([[0.5, 0.4], [0.5, 0.6]])
    labels = ours.part_graph(2, CSR, vweights=layout(loads), tpwgts=layout(shares)).vertex_part
    for load, expected in zip(loads.T, shares.T):
        assert np.bincount(labels, load) / load.sum() == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("module", [ours, theirs])
@pytest.mark.parametrize(
    ("k", "arguments", "options", "expected"),
    [
        (8, {}, {"objtype": 0, "numbering": 0, "contig": 0}, {"imbalance": 0.001}),
        (9, {"vweights": [], "eweights": [], "tpwgts": []}, {}, {}),
        (3, {"recursive": False}, {"seed": 7}, {"seed": 7}),
        (3, {}, {"ufactor": 100, "ncuts": 4}, {"imbalance": 0.1, "effort": "strong"}),
        (3, {}, {"contig": True}, {"connected": True}),
        (3, {"contiguous": True}, {}, {"connected": True}),
    ],
)
def test_options_are_mapped(module, k, arguments, options, expected):
    found = ours.part_graph(k, CSR, **arguments, options=module.Options(**options))
    assert np.array_equal(found.vertex_part, gs.partition(MESH, k, **expected).labels)


@pytest.mark.parametrize("module", [ours, theirs])
@pytest.mark.parametrize(("name", "value"), [("objtype", 1), ("minconn", 1), ("numbering", 1), ("ctype", 0)])
def test_a_missing_option_is_refused_by_name(module, name, value):
    with pytest.raises(ValueError, match=f"option {name}={value} "):
        ours.part_graph(2, CSR, options=module.Options(**{name: value}))


@pytest.mark.parametrize("module", [ours, theirs])
def test_options_behave_alike(module):
    options = module.Options(seed=3)
    options.set_defaults()
    assert options.seed == -1
    with pytest.raises(AttributeError):
        options.ufactr = 30
    with pytest.raises(TypeError):
        options.ufactor = 1.03


def test_one_part_no_edges_and_more_parts_than_vertices():
    assert list(ours.part_graph(1, LISTS).vertex_part) == theirs.part_graph(1, LISTS).vertex_part
    assert sorted(ours.part_graph(2, [[], [], [], []]).vertex_part) == [0, 0, 1, 1]
    assert sorted(ours.part_graph(5, [[1], [0, 2], [1]]).vertex_part) == [0, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either adjacency"),
        ({"adjacency": LISTS, "xadj": [0], "adjncy": []}, "either adjacency"),
        ({"adjacency": {1: [2], 2: [1]}}, "no entry for vertex 0"),
        ({"adjacency": [[1], [2]]}, "2"),
        ({"xadj": [1, 2, 3], "adjncy": [2, 1]}, "rise from 0"),
        ({"adjacency": LISTS, "vweights": [1, 2]}, "vweights must"),
        ({"adjacency": LISTS, "eweights": [1, 2]}, "eweights must"),
        ({"adjacency": LISTS, "tpwgts": [0.2, 0.3, 0.5]}, "tpwgts must"),
        ({"adjacency": LISTS, "options": ours.Options(ufactor=1030)}, "ufactor must"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ours.part_graph(2, **arguments)


def test_neither_pymetis_nor_torch_is_imported():
    program = "import sys, gpuspectral.pymetis; assert not {'pymetis', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
