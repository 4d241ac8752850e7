"""Bad input gets an error that names its cause, on either device."""

import numpy as np
import pytest
import scipy.sparse as sp

import gpuspectral as gs
from tests import graphs

LINE = graphs.line(4)
WIDER = np.finfo(np.longdouble).maxexp > np.finfo(float).maxexp


def holding(value, dtype=float):
    matrix = np.zeros((3, 3), dtype)
    matrix[0, 1], matrix[2, 1] = 1, value
    return matrix


def corrupt(layout, **parts):
    matrix = LINE.asformat(layout, copy=True)
    for name, part in parts.items():
        setattr(matrix, name, np.array(part))
    return matrix


MATRICES = {
    "not square": (np.ones((2, 3)), "square"),
    "sparse, not square": (sp.csr_array((2, 3)), "square"),
    "one dimension": (sp.coo_array(np.ones(4)), "square"),
    "three dimensions": (np.ones((2, 2, 2)), "square"),
    "empty": (np.zeros((0, 0)), "empty"),
    "sparse and empty": (sp.csr_array((0, 0)), "empty"),
    "too many vertices": (sp.coo_array((2**40, 2**40)), "limit"),
    "ragged": ([[0, 1], [1]], "rectangular"),
    "none": (None, "NoneType"),
    "dict": ({0: [1]}, "dict"),
    "number": (3, "int"),
    "path": ("graph.mtx", "read_graph"),
    "text": ([["0", "1"], ["1", "0"]], "numbers"),
    "times": (np.ones((2, 2), "m8[s]"), "numbers"),
    "none inside": (holding(None, object), r"entry \(2, 1\): None"),
    "huge integer": (holding(10**400, object), r"entry \(2, 1\).*float64"),
    "sum overflows": (sp.coo_array(([1e308] * 2, ([0, 0], [1, 1])), shape=(2, 2)), "scale them down"),
    "index too high": (corrupt("csr", indices=[1, 0, 2, 1, 4, 2]), "vertex 4 is outside"),
    "index wraps": (corrupt("csr", indices=[1, 0, 2, 1, 2**32 + 3, 2]), "outside"),
    "index negative": (corrupt("coo", row=[0, 1, 1, 2, 2, -1]), "vertex -1 is outside"),
    "offsets fall": (corrupt("csr", indptr=[0, 3, 1, 5, 6]), "corrupt"),
    "values missing": (corrupt("csr", data=[2.0]), "corrupt"),
    "rows missing": (corrupt("coo", row=[0]), "corrupt"),
}


@pytest.mark.parametrize("case", MATRICES)
def test_matrices(case, device):
    data, message = MATRICES[case]
    for call in (gs.as_graph, gs.fiedler):
        with pytest.raises(gs.GraphError, match=message):
            call(data, device=device)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, sp.csc_array, sp.coo_array, sp.lil_array])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -2.0])
def test_bad_weights_are_named_and_have_a_way_out(value, form, device):
    with pytest.raises(gs.GraphError, match=r"entry \(2, 1\).*" + "weights='abs'.*" * (value == -2) + "weights=False"):
        gs.as_graph(form(holding(value)), device=device)
    assert gs.as_graph(form(holding(value)), weights=False, device=device).n_edges == 2


@pytest.mark.skipif(not WIDER, reason="longdouble is float64 here")
@pytest.mark.parametrize("form", [np.asarray, sp.csc_array])
@pytest.mark.parametrize("value", ["1e400", "1e-400"])
def test_long_doubles_that_float64_would_lose(value, form, device):
    with pytest.raises(gs.GraphError, match=r"entry \(2, 1\).*float64"):
        gs.as_graph(form(holding(np.longdouble(value), np.longdouble)), device=device)


def test_a_mean_that_would_lose_an_edge(device):
    with pytest.raises(gs.GraphError, match="scale the weights up"):
        gs.as_graph(holding(5e-324), symmetrize="mean", device=device)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0, 1], [1]), {}, "shape"),
        (([0, 1], [1, 2], [1.0]), {}, "shape"),
        (([0], [1], 2.0), {}, "shape"),
        (([0, -1], [1, 2]), {}, "entry 1: vertex -1"),
        (([0, 1], [1, 3]), {"n_vertices": 3}, "entry 1: vertex 3"),
        (([0], [2**40]), {}, "limit"),
        (([0], [2**70]), {}, "whole vertex numbers"),
        (([0.5], [1]), {}, "whole vertex numbers"),
        (([np.nan], [1]), {}, "whole vertex numbers"),
        (([True], [False]), {}, "whole vertex numbers"),
        ((["a"], ["b"]), {"n_vertices": 3}, "n_vertices is for vertex numbers"),
        ((["a", None], ["b", "c"]), {}, "row 2: a vertex is missing"),
        (([0, None], [1, 2]), {}, "source, entry 1"),
        (([], []), {}, "empty"),
        (([(0, 1), (1, 2), (2, 0)],), {}, r"\(2, m\)"),
        (([[0, 1], [1, 2]], [0.5, 2.0]), {}, "weight="),
        (([[0, 1], [1]],), {}, "rectangular"),
        (([0], [1], ["2"]), {}, "not text"),
        (([0, 1], [1, 2], [1, None]), {}, "entry 1: None"),
        (([0, 1], [1, 2], np.ma.masked_array([1, 2], [0, 1])), {}, "weight has masked"),
        ((np.ma.masked_array([0, 1], [0, 1]), [1, 2]), {}, "source has masked"),
    ],
)
def test_edges(arguments, options, message):
    with pytest.raises(gs.GraphError, match=message):
        gs.Graph.from_edges(*arguments, **options)


@pytest.mark.parametrize(
    "sizes",
    [[1, 2], [1, 1, 1, -1], [1, 1, np.nan, 1], [0] * 4, list("abcd"), [1j] * 4, [1, 1, None, 1], 2, "size", {0: 1}],
    ids=str,
)
def test_vertex_weights(sizes, device):
    for data in (LINE, gs.as_graph(LINE)):
        with pytest.raises(gs.GraphError, match=r"vertex|attribute"):
            gs.as_graph(data, vertex_weights=sizes, device=device)


@pytest.mark.parametrize(
    "x", [[1, 2], [1, 2, 3, np.nan], [1j] * 4, np.ones((4, 0)), np.ones((4, 1, 1)), np.ma.masked_equal(range(4), 2)]
)
def test_vectors(x, device):
    with pytest.raises(ValueError, match=r"^x "):
        gs.quadratic_form(LINE, x, device=device)


def test_a_single_vertex_cannot_be_split(device):
    for call in (gs.fiedler, gs.bisect, gs.cheeger_bounds):
        with pytest.raises(gs.GraphError, match="single vertex"):
            call([[0]], device=device)


@pytest.mark.parametrize("k", [0, -1, 5, 2.0, True, "2", None])
def test_k(k, device):
    for call in (gs.eigenpairs, gs.partition):
        with pytest.raises(ValueError, match="k must be an integer"):
            call(LINE, k, device=device)


@pytest.mark.parametrize(
    ("call", "option", "value"),
    [
        ("as_graph", "symmetrize", "min"),
        ("as_graph", "weights", None),
        ("as_graph", "weights", "cost"),
        ("as_graph", "device", "gpu"),
        ("laplacian", "device", "tpu"),
        ("fiedler", "method", "magic"),
        ("fiedler", "tol", -1),
        ("bisect", "objective", "best"),
        ("bisect", "split", "half"),
    ],
)
def test_unknown_options(call, option, value):
    with pytest.raises(ValueError, match=option):
        getattr(gs, call)(LINE, **{option: value})
