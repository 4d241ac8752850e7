"""The simulator catches the mistakes that it claims to."""

import gc
from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest
import scipy.sparse

from tests import simulator
from tests.simulator import KernelError, compile_with_nvrtc, counting, memory_limit

pytestmark = pytest.mark.skipif(not simulator.is_installed(), reason="the stand-in is not in use")

SOURCE = """
template <class T> __global__ void scale(T* x, T factor, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= factor;
}

template <bool synchronize> __global__ void reverse(int* out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x;
  if (synchronize) __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void block_sums(const double* x, double* total, const int* absent) {
  extern __shared__ double partial[];
  auto warp_sum = [](double value) {
    for (int step = 16; step; step /= 2) value += __shfl_down_sync(~0u, value, step);
    return value;
  };
  double sum = warp_sum(__ldg(x + blockIdx.x * blockDim.x + threadIdx.x));
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x < blockDim.x / 32 && !absent) atomicAdd(total, partial[threadIdx.x]);
}

__global__ void votes(unsigned* out) {
  unsigned group = __match_any_sync(~0u, threadIdx.x % 2);
  unsigned low = __ballot_sync(group, threadIdx.x < 4);
  out[threadIdx.x] = low + 100 * __any_sync(~0u, threadIdx.x == 7) + 1000 * __all_sync(~0u, threadIdx.x > 0);
}

__global__ void mistake(float* out, int which) {
  __shared__ float tile[64];
  if (which == 0 && threadIdx.x < 5) __syncthreads();
  if (which == 1 && threadIdx.x < 5) __syncwarp();
  if (which == 2) out[threadIdx.x + 1] = 0;
  if (which == 3) out[int(threadIdx.x) - 1] = 0;
  if (which == 4) tile[threadIdx.x + 1] = 0;
  if (which == 5) out[0] = reinterpret_cast<float4*>(out + 1)->x;
  if (which == 6) out[1LL << 44] = 0;
  if (which == 7) out[threadIdx.x] = tile[threadIdx.x];
}
"""
NAMES = ("scale<float>", "reverse<true>", "reverse<false>", "block_sums", "votes", "mistake")


def kernel(name):
    return cupy.RawModule(code=SOURCE, name_expressions=[name]).get_function(name)


def double(x):
    kernel("scale<float>")((2,), (32,), (x, np.float32(2), np.int32(x.size)))


def test_shuffles_barriers_and_atomics_add_up():
    total = cupy.zeros(1)
    kernel("block_sums")((3,), (128,), (cupy.arange(384.0), total, None), shared_mem=32)
    assert total.item() == 383 * 384 / 2
    assert (SOURCE, "block_sums") in simulator.requested_kernels()


def test_votes():
    out = cupy.empty(32, np.uint32)
    kernel("votes")((1,), (32,), (out,))
    assert out.tolist() == [100 + 0b0101, 100 + 0b1010] * 16


def test_wrong_arguments_are_refused():
    x = cupy.ones(8, np.float32)
    two = np.float32(2)
    size = np.int32(4)
    wrong = [(x, 2.0, size), (x, two, 4), (x, two), (x, None, size)]
    wrong += [(other, two, size) for other in (x.astype(float), x[::2], x.get())]
    for arguments in wrong:
        with pytest.raises(TypeError, match="argument"):
            kernel("scale<float>")((1,), (32,), arguments)


@pytest.mark.parametrize(("grid", "block"), [((0,), (32,)), ((1,), (1025,)), ((1, 65536), (1,)), ((1,), (64, 32))])
def test_bad_launch_shapes_are_refused(grid, block):
    with pytest.raises(KernelError, match="invalid launch"):
        kernel("votes")(grid, block, (None,))


@pytest.mark.parametrize("which", [0, 1])
def test_divergent_barriers_are_reported(which):
    with pytest.raises(KernelError, match="divergent"):
        kernel("mistake")((1,), (64,), (None, np.int32(which)))


@pytest.mark.skipif(simulator.toolchain.SANITIZE, reason="the sanitizers abort instead")
@pytest.mark.parametrize(
    ("which", "message"), [(2, "write after"), (3, "write before"), (4, "index"), (5, "misaligned"), (6, "illegal")]
)
def test_bad_accesses_are_reported(which, message):
    with pytest.raises(KernelError, match=message):
        kernel("mistake")((1,), (64,), (cupy.zeros(64, np.float32), np.int32(which)))


@pytest.mark.parametrize(("name", "correct"), [("reverse<true>", True), ("reverse<false>", False)])
@simulator.without_race_detection()
def test_a_missing_barrier_changes_the_result(name, correct):
    out = cupy.zeros(64, np.int32)
    kernel(name)((1,), (64,), (out,))
    assert (out.tolist() == list(range(63, -1, -1))) == correct


def test_uninitialised_memory_is_poisoned():
    out = cupy.zeros(64, np.float32)
    kernel("mistake")((1,), (64,), (out, np.int32(7)))
    assert cupy.isnan(out).all()
    assert cupy.isnan(cupy.empty(3)).all()
    assert cupy.empty(3, np.int32).min() > 2**30


def test_both_compilers_lack_atomics_that_cuda_lacks():
    source = "__global__ void add(long long* x) { atomicAdd(x, 1LL); }"
    with pytest.raises(KernelError, match="atomicAdd"):
        cupy.RawModule(code=source, name_expressions=["add"]).get_function("add")
    with pytest.raises(KernelError, match="atomicAdd"):
        compile_with_nvrtc(source, ["add"])


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_nvrtc_reports_resources(arch):
    report = compile_with_nvrtc(SOURCE, NAMES, arch)
    assert all(report[name].registers > 0 and report[name].spill_stores == 0 for name in NAMES)
    assert report["reverse<true>"].shared_memory == 256


@pytest.mark.parametrize(
    "mistake",
    [
        np.asarray,
        np.sum,
        lambda x: x + np.ones(4),
        lambda x: np.ones(4) + x,
        lambda x: x[np.arange(2)],
        lambda x: x[: x.max()],
        lambda x: cupy.zeros(x.max()),
        lambda x: cupy.lexsort((x, x)),
        lambda x: cupy.subtract.at(x, x, 1),
        lambda x: cupy.maximum.accumulate(x),
        lambda x: cupy.add.reduceat(x, x),
        lambda x: x.max(initial=0),
    ],
)
def test_what_cupy_cannot_do_is_refused(mistake):
    with pytest.raises((TypeError, NotImplementedError)):
        mistake(cupy.arange(4))


def test_work_is_counted():
    with counting() as counts:
        x = cupy.asarray(np.arange(4, dtype=np.float32))
        double(x[:2].reshape(2, 1))
        assert x.sum() == 7
        assert len(x[x > 0]) == 3
        cupy.bincount(x.astype(np.int32))
    assert counts.host_reads_by_cause == {"bool": 1, "mask": 1, "bincount": 2}
    assert (counts.host_reads, counts.uploads, counts.bytes_uploaded, counts.array_operations) == (4, 1, 16, 6)
    assert counts.kernel_launches == {"scale<float>": 1}
    assert counts.peak_device_bytes == 3 * 512


def test_memory_runs_out_and_comes_back():
    with memory_limit(4096):
        x = cupy.zeros(512)
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match="Out of memory allocating 512 bytes"):
            cupy.zeros(1)
        del x
        cupy.zeros(512)


def test_graphs_record_only_launches_and_do_not_keep_arrays_alive():
    x = cupy.ones(4, np.float32)
    with pytest.raises(RuntimeError, match="default"):
        cupy.cuda.get_current_stream().begin_capture()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        double(x[:2])
        for refused in (x.get, x.sum, stream.synchronize, lambda: cupy.empty(1)):
            with pytest.raises(cupy.cuda.runtime.CUDARuntimeError):
                refused()
        graph = stream.end_capture()
    graph.launch()
    stream.wait_event(cupy.cuda.Stream.null.record())
    graph.launch(stream)
    stream.synchronize()
    assert x.tolist() == [4, 4, 1, 1]
    x = None
    gc.collect()  # The tracebacks above refer to the array.
    with pytest.raises(KernelError, match="freed"):
        graph.launch()


def test_arrays_belong_to_a_device():
    with simulator.device_count(2):
        with cupy.cuda.Device(1):
            x = cupy.ones(4, np.float32)
        with pytest.raises(KernelError, match="current device"):
            double(x)
        with x.device:
            double(x)


def test_foreign_arrays_share_memory():
    x = cupy.arange(6)[1::2]
    foreign = type("Foreign", (), {"__cuda_array_interface__": x.__cuda_array_interface__})()
    cupy.asarray(foreign)[0] = 7
    cupy.from_dlpack(x)[1] = 8
    assert x.tolist() == [7, 8, 5]
    with pytest.raises(TypeError):
        cupy.from_dlpack(np.ones(2))


def test_linalg_fails_silently_unless_asked():
    import cupyx

    assert cupy.isnan(cupy.linalg.cholesky(-cupy.eye(2))).all()
    with cupyx.errstate(linalg="raise"), pytest.raises(np.linalg.LinAlgError):
        cupy.linalg.cholesky(-cupy.eye(2))


def test_sparse_matrices_and_their_solvers():
    from cupyx.scipy import sparse, spatial
    from cupyx.scipy.sparse import linalg

    host = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(40, 40), format="csr")
    matrix = sparse.csr_matrix(host)
    assert (matrix.tocoo().T.tocsr().get() != host).nnz == 0
    with pytest.raises(ValueError, match="float32"):
        sparse.csr_matrix(host.astype(int))

    expected = np.linalg.eigvalsh(host.toarray())[:2]
    operator = linalg.LinearOperator(matrix.shape, matvec=lambda x: matrix @ x, dtype=float)
    start = cupy.asarray(np.random.default_rng(0).random((40, 2)))
    assert np.allclose(linalg.eigsh(operator, 2, which="SA", tol=1e-8)[0].get(), expected)
    assert np.allclose(linalg.lobpcg(operator, start, largest=False, maxiter=200)[0].get(), expected)
    assert linalg.eigsh(matrix, 2, which="SA", ncv=5, maxiter=1)[1].shape == (40, 2)
    with pytest.raises(ValueError, match="which"):
        linalg.eigsh(matrix, 2, which="SM")
    assert spatial.KDTree(start).query(start, k=2)[1][:, 0].tolist() == list(range(40))


def test_two_threads_do_not_disturb_each_other():
    def reverse_often(_):
        with cupy.cuda.Stream():
            outs = [cupy.empty(64, np.int32) for _ in range(200)]
            for out in outs:
                kernel("reverse<true>")((1,), (64,), (out,))
            return all(out.tolist() == list(range(63, -1, -1)) for out in outs)

    with counting() as counts, ThreadPoolExecutor(2) as threads:
        assert all(threads.map(reverse_often, range(2)))
    assert counts.kernel_launches.total() == 400
