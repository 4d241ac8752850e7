"""PyTorch tensors as input."""

import subprocess
import sys
import types

import numpy as np
import pytest

import gpuspectral as gs
from tests import graphs
from tests.conftest import SIMULATED
from tests.input.oracle import COLUMNS, ROWS, VALUES, N, assert_graph, expected, one_way

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .*:UserWarning")
SMALL = np.minimum(one_way(), 120)
LAYOUTS = {
    "dense": lambda tensor: tensor,
    "transposed": lambda tensor: tensor.T,
    "coo": lambda tensor: tensor.to_sparse_coo(),
    "csr": lambda tensor: tensor.to_sparse_csr(),
    "csc": lambda tensor: tensor.to_sparse_csc(),
    "bsr": lambda tensor: tensor.to_sparse_bsr((N, 1)),
}


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_and_type(layout, torch, device):
    for dtype in (torch.bool, torch.uint8, torch.int64, torch.half, torch.bfloat16, torch.float32, torch.float64):
        tensor = LAYOUTS[layout](torch.tensor(SMALL).to(dtype)).requires_grad_(dtype.is_floating_point)
        assert_graph(gs.as_graph(tensor, device=device), expected(SMALL, weighted=dtype != torch.bool))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "bfloat16", "float64"])
def test_uncoalesced_repeats_add_without_overflow(dtype, torch, device):
    values = torch.tensor(VALUES).to(getattr(torch, dtype))
    tensor = torch.sparse_coo_tensor(np.array([ROWS, COLUMNS]), values, (N, N))
    assert_graph(gs.as_graph(tensor, symmetrize="sum", device=device), expected(one_way(), "sum"))
    assert not tensor.is_coalesced() and tensor._values().tolist() == VALUES.tolist()


def test_lazily_conjugated_and_negated_tensors(torch):
    conjugate = (torch.tensor(SMALL) * -1j).conj()
    assert_graph(gs.as_graph(conjugate, weights="abs"), expected(SMALL))
    assert_graph(gs.as_graph(conjugate.imag), expected(SMALL))


def test_edge_index(torch):
    weight, sizes = torch.tensor(VALUES, dtype=torch.half, requires_grad=True), torch.arange(N)
    edge_index = torch.tensor(np.c_[ROWS, COLUMNS]).T
    graph = gs.Graph.from_edges(edge_index, weight=weight, n_vertices=N, vertex_weights=sizes)
    assert_graph(graph, expected(one_way()))
    assert graph.vertex_weights.tolist() == list(range(N))
    x = torch.arange(N, dtype=torch.float32, requires_grad=True)
    assert gs.quadratic_form(graph, x) == gs.quadratic_form(graph, range(N))


def test_the_graph_shares_no_memory_with_a_tensor(torch):
    tidy = gs.as_graph(SMALL).adjacency()
    parts = [torch.tensor(part) for part in (tidy.indptr, tidy.indices, tidy.data)]
    graph = gs.as_graph(torch.sparse_csr_tensor(*parts, (N, N)))
    for part in parts:
        part.zero_()
    assert_graph(graph, expected(SMALL))


def test_bad_tensors(torch):
    negative = torch.tensor([[0.0, -1], [0, 0]])
    for tensor, message in [
        (torch.ones(2, 3).to_sparse(), "square"),
        (torch.ones(2, 2, 2).to_sparse_csr(), "square"),
        (torch.ones(2, 2).to_sparse(1), "both dimensions"),
        (torch.ones(2, 2, device="meta"), "cannot be read"),
        (negative.to_sparse_csc(), r"entry \(0, 1\).*negative"),
        (negative.to_sparse_coo(), r"entry \(0, 1\).*negative"),
    ]:
        with pytest.raises(gs.GraphError, match=message):
            gs.as_graph(tensor)


class CudaTensor:
    """As much of a CUDA tensor as can be read without the host: it has no ``cpu`` and no ``numpy``."""

    is_cuda, device = True, types.SimpleNamespace(index=0)

    def __init__(self, array=None, layout="strided", shape=None, **parts):
        self.array, self.layout, self.shape = array, f"torch.{layout}", shape or array.shape
        for name, part in parts.items():
            setattr(self, name, lambda part=part: CudaTensor(part))

    def detach(self):
        return self

    resolve_conj = resolve_neg = to_sparse_coo = detach

    def dense_dim(self):
        return 0

    def is_floating_point(self):
        return self.array.dtype.kind == "f"

    def element_size(self):
        return self.array.itemsize

    def __getitem__(self, index):
        return CudaTensor(self.array[index])

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.skipif(not SIMULATED, reason="only the simulator counts transfers")
@pytest.mark.parametrize("form", ["dense", "coo", "csr", "csc", "edge_index"])
def test_a_cuda_tensor_takes_no_copy_through_the_host(form, gpu, monkeypatch):
    import cupy

    from tests.simulator import counting

    matrix = graphs.tangle(600, 6, weighted=True)
    dense, ends, offsets, indices, values = map(
        cupy.asarray, (matrix.toarray(), np.array(matrix.tocoo().coords), matrix.indptr, matrix.indices, matrix.data)
    )
    sparse = {
        "coo": {"_indices": ends, "_values": values},
        "csr": {"crow_indices": offsets, "col_indices": indices, "values": values},
        "csc": {"ccol_indices": offsets, "row_indices": indices, "values": values},
    }
    with monkeypatch.context() as patch, counting() as counts:
        patch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=CudaTensor))
        if form == "edge_index":
            graph = gs.Graph.from_edges(CudaTensor(ends), weight=CudaTensor(values), n_vertices=600)
        elif form == "dense":
            graph = gs.as_graph(CudaTensor(dense))
        else:
            graph = gs.as_graph(CudaTensor(None, f"sparse_{form}", matrix.shape, **sparse[form]))
        assert isinstance(gs.components(graph), cupy.ndarray)
    assert counts.bytes_read_to_host + counts.bytes_uploaded < 600  # less than a byte per vertex
    assert_graph(graph, matrix.toarray())


def test_torch_is_never_imported():
    code = "import sys, gpuspectral as gs; gs.bisect(gs.Graph.from_edges([0, 1], [1, 2])); gs.fiedler([[0, 1], [1, 0]])"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)
