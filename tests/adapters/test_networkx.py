"""The NetworkX backend gives NetworkX's answers and errors, or declines."""

import os
import re
import subprocess
import sys
import warnings
from fractions import Fraction

import numpy as np
import pytest

from gpuspectral.networkx_info import CUT_MEASURES, MATRICES, SPECTRAL

nx = pytest.importorskip("networkx")
KINDS = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]
OURS = {"backend": "gpuspectral"}
THEIR_TESTS = ["linalg.tests.test_algebraic_connectivity", "linalg.tests.test_laplacian", "algorithms.tests.test_cuts"]


def messy(kind, seed=0, n=14, loops=True, signed=False, whole=False):
    """Connected, with shuffled nodes, parallel edges where ``kind`` has them, and some edges without a weight."""
    rng = np.random.default_rng(seed)
    graph, nodes = kind(), rng.permutation(n).tolist()
    nx.add_path(graph, nodes)
    for u, v in [*rng.integers(n, size=(2 * n, 2)).tolist(), (3, 3)]:
        weight = int(rng.integers(1, 9)) if whole else rng.uniform(0.1, 3)
        if loops or u != v:
            graph.add_edge(u, v, weight=-weight if signed and u % 2 else weight)
    return graph


def outcome(name, *arguments, **options):
    try:
        return getattr(nx, name)(*arguments, **options)
    except NotImplementedError:
        raise
    except Exception as error:
        return type(error), str(error)


@pytest.mark.parametrize("fall_back", [False, True])
def test_networkx_own_tests(fall_back, tmp_path):
    """Without the fallback, a test that needs anything from NetworkX's implementation counts as xfailed."""
    environment = os.environ | {"NETWORKX_TEST_BACKEND": "gpuspectral", "NETWORKX_FALLBACK_TO_NX": "1" * fall_back}
    command = [sys.executable, "-m", "pytest", "-q", "--pyargs", *(f"networkx.{name}" for name in THEIR_TESTS)]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.findall(r"(\d+) passed", run.stdout)[-1]) >= 60
    assert ("xfailed" in run.stdout) != fall_back  # shows that the backend was in use


def test_importing_networkx_loads_next_to_nothing():
    code = "import sys, networkx; print(*sorted(m for m in sys.modules if m.startswith(('gpusp', 'numpy', 'scipy'))))"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert loaded.split() == ["gpuspectral", "gpuspectral.networkx_info"]


def test_the_listed_functions_exist():
    from gpuspectral import networkx as backend

    for name in SPECTRAL + MATRICES + CUT_MEASURES:
        assert callable(getattr(backend, name)) and "gpuspectral" in getattr(nx, name).backends


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("weight", ["weight", None, "absent"])
@pytest.mark.parametrize("kind", KINDS)
def test_spectral_functions(kind, weight, normalized, device):
    graph = nx.relabel_nodes(messy(kind, signed=True), str)
    theirs = {"weight": weight, "normalized": normalized, "tol": 1e-12, "method": "tracemin_lu", "seed": 0}
    ours = theirs | OURS | {"device": device}
    order = nx.spectral_ordering(graph, **theirs)
    assert nx.spectral_ordering(graph, **ours) in (order, order[::-1])
    if graph.is_directed():
        for name in set(SPECTRAL) - {"spectral_ordering"}:
            assert outcome(name, graph, **ours) == outcome(name, graph, **theirs)
        return
    assert nx.algebraic_connectivity(graph, **ours) == pytest.approx(nx.algebraic_connectivity(graph, **theirs))
    vector = nx.fiedler_vector(graph, **theirs)
    np.testing.assert_allclose(nx.fiedler_vector(graph, **ours), -np.sign(vector[0]) * vector, atol=1e-8)
    halves = nx.spectral_bisection(graph, **theirs)
    assert nx.spectral_bisection(graph, **ours) in (halves, halves[::-1])


def test_a_graph_too_large_for_the_dense_solver():
    graph = nx.grid_2d_graph(50, 21)
    assert nx.algebraic_connectivity(graph, **OURS) == pytest.approx(2 - 2 * np.cos(np.pi / 50), rel=1e-10)
    assert nx.spectral_bisection(graph, **OURS)[0] == {node for node in graph if node[0] < 25}


def test_ordering_goes_component_by_component():
    graph = nx.Graph()
    graph.add_nodes_from("axpzbyqc")
    graph.add_edges_from(["ac", "cb", "xy", "pq", "qz"])
    graph.add_node("lone")
    assert nx.spectral_ordering(graph, **OURS) == [*"acbxypqz", "lone"]


@pytest.mark.parametrize("name", SPECTRAL)
@pytest.mark.parametrize("method", ["lanczos", "unknown"])
def test_degenerate_graphs_and_errors(name, method):
    zero, pair = nx.Graph([(0, 1, {"weight": 0})]), nx.Graph([(0, 1, {"weight": -3})])
    for graph in (nx.empty_graph(0), nx.empty_graph(1), nx.empty_graph(3), zero, pair):
        np.testing.assert_equal(outcome(name, graph, method=method, **OURS), outcome(name, graph, method=method))


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiGraph])
def test_laplacians(kind, whole, name, device):
    graph = messy(kind, loops=name == "laplacian_matrix", whole=whole)
    graph.add_node("lone")
    for options in ({}, {"weight": None}, {"nodelist": [5, "lone", 2, 9, 0, 1, 7]}, {"nodelist": list(graph)[::-1]}):
        theirs, ours = getattr(nx, name)(graph, **options), getattr(nx, name)(graph, **options, **OURS, device=device)
        assert (type(ours), ours.dtype) == (type(theirs), theirs.dtype)
        np.testing.assert_allclose(ours.toarray(), theirs.toarray(), atol=1e-13)


@pytest.mark.parametrize("name", CUT_MEASURES)
@pytest.mark.parametrize("kind", KINDS)
def test_cut_measures(kind, name):
    graph = messy(kind, signed=True, whole=True)
    nx.set_edge_attributes(graph, Fraction(1, 3), "share")
    for inside in ({3, 4, 5}, [3, 3, 0, "stranger"], range(7), []):
        for outside in ({8, 9, 10}, [13, "other"], None):
            for weight in (None, "weight", "share"):
                sides = [inside] if name == "volume" else [inside, outside]
                ours, theirs = (outcome(name, graph, *sides, weight=weight, **backend) for backend in (OURS, {}))
                assert (type(ours), ours) == (type(theirs), theirs)


DECLINED = {
    "loop": ("normalized_laplacian_matrix", nx.Graph([(0, 0), (0, 1)])),
    "directed": ("laplacian_matrix", nx.DiGraph([(0, 1)])),
    "negative": ("laplacian_matrix", nx.Graph([(0, 1, {"weight": -1})])),
    "huge": ("laplacian_matrix", nx.Graph([(0, 1, {"weight": 2**53 + 1})])),
    "empty": ("laplacian_matrix", nx.Graph()),
    "repeat": ("laplacian_matrix", nx.path_graph(3), [0, 0]),
    "stranger": ("laplacian_matrix", nx.path_graph(3), [0, 7]),
    "nan": ("fiedler_vector", nx.Graph([(0, 1, {"weight": np.nan})])),
    "none": ("fiedler_vector", nx.Graph([(0, 1, {"weight": None})])),
    "tolerance": ("fiedler_vector", nx.path_graph(3), "weight", False, 0),
}


@pytest.mark.parametrize("case", DECLINED)
def test_declined_calls(case):
    name, *arguments = DECLINED[case]
    with pytest.raises(NotImplementedError):
        getattr(nx, name)(*arguments, **OURS)


def test_a_declined_call_reaches_networkx_intact(monkeypatch):
    monkeypatch.setattr(nx.config.backend_priority, "algos", ["gpuspectral"])
    assert nx.cut_size(nx.cycle_graph(6), iter([0, 1])) == 2
    assert nx.laplacian_matrix(nx.path_graph(300, nx.DiGraph)).diagonal().sum() == 299


def test_changes_to_the_graph_are_seen_without_a_warning():
    graph = nx.path_graph(2)
    with warnings.catch_warnings(action="error"):
        for weight in (1, 5):
            graph[0][1]["weight"] = weight
            assert nx.algebraic_connectivity(graph, **OURS) == 2 * weight
