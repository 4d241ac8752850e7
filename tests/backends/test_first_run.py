"""A first call on a machine with a GPU: what "auto" chooses, and what happens when something goes wrong."""

import builtins
import errno

import numpy as np
import pytest

import gpuspectral as gs
from gpuspectral.backends import costs, devices, dispatch
from gpuspectral.backends.cuda import runtime
from gpuspectral.core import arrays
from gpuspectral.graphs.conversion import run_on_graph
from tests.conftest import SIMULATED
from tests.graphs import lattice

FAILURES = [
    ImportError("libcublas.so.13: cannot open"),
    type("CUSOLVERError", (RuntimeError,), {"__module__": "cupy_backends"})("status 7"),
    MemoryError("no room"),
    RuntimeError("lost orthogonality"),
    ValueError("eigh has failed"),
    gs.GraphError("a faulty kernel blames the input"),
]


@pytest.fixture
def fresh(monkeypatch, tmp_path):
    """A machine that has compiled nothing. The result starts a new process on it."""
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(costs, "_has_run", set())
    return costs._has_run.clear


def raising(error):
    def fail(*_):
        raise error

    return fail


def break_step(monkeypatch, error):
    monkeypatch.setattr(devices.open_gpu().backend, "component_roots", raising(error))


def test_auto_counts_starting_and_compiling_for_each_kind_of_call(gpu, fresh):
    def takes_gpu(size, work):
        return dispatch.choose_device("auto", devices.CPU, size, work) != devices.CPU

    vectors, parts = costs.EIGENVECTORS, costs.PARTS
    assert not takes_gpu(6 * 10**6, vectors) and takes_gpu(10**8, vectors) and takes_gpu(10**6, vectors.scale_to(64))
    vectors.note_run(10**6)
    assert takes_gpu(10**6, vectors) and not takes_gpu(10**5, vectors) and not takes_gpu(6 * 10**6, parts)
    fresh()
    assert takes_gpu(6 * 10**6, vectors) and not takes_gpu(10**6, vectors)


def test_a_call_on_a_gpu_lets_auto_take_it_for_that_kind(gpu, fresh, monkeypatch):
    monkeypatch.setattr(costs, "GPU_WORTHWHILE_SIZE", 200)
    assert gs.fiedler(lattice(10, 10)).device == "cpu"
    gs.fiedler(lattice(5, 5), device=gpu)
    assert gs.fiedler(lattice(10, 10)).device == "cpu"
    gs.fiedler(lattice(10, 10), device=gpu)
    assert [gs.fiedler(lattice(side, side)).device for side in (5, 10)] == ["cpu", "cuda:0"]
    assert gs.partition(lattice(10, 10), 2).device == "cpu"
    fresh()
    assert costs.EIGENVECTORS.is_compiled() and not costs.PARTS.is_compiled()


@pytest.mark.parametrize(
    "call",
    [
        lambda **options: gs.bisect(lattice(9, 7), **options),
        lambda **options: gs.partition(lattice(9, 7), 3, **options),
        lambda **options: gs.cluster(lattice(9, 7), 3, **options),
        lambda **options: gs.knn_graph(gs.gallery.points(50), **options),
        lambda device, progress: run_on_graph(
            lattice(9, 7), device, lambda g: gs.fiedler(g, progress=progress), costs.EIGENVECTORS, progress
        ),
        lambda **options: gs.embed_batch([lattice(3, 4)], 2, **options),
    ],
)
def test_progress_says_once_that_it_is_compiling(call, gpu, fresh):
    for expected in (1, 0):
        reports = []
        call(device=gpu, progress=reports.append)
        assert [report.stage for report in reports].count("compiling") == expected


@pytest.mark.parametrize("kind", ["folder", "library", "numpy"])
def test_a_failed_import_gives_its_true_cause(kind, gpu, fresh, eager, monkeypatch):
    error, cause = (
        OSError(errno.EROFS, "Read-only file system", str(costs.find_cache_folder().parent)),
        "CUPY_CACHE_DIR",
    )
    if kind == "library":
        error, cause = ImportError("\n" + "=" * 64 + "\nFailed to import CuPy."), "libcudart.so.13"
        error.__cause__ = ImportError("libcudart.so.13: cannot open shared object file")
    if kind == "numpy":
        error, cause = ValueError("numpy.dtype size changed"), "size changed"
    load = builtins.__import__

    def load_all_but_cuda(name, *arguments, **options):
        return (raising(error) if name == "gpuspectral.backends.cuda" else load)(name, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", load_all_but_cuda)
    with pytest.warns(UserWarning, match=f"running on the CPU[^=]*{cause}"):
        assert gs.fiedler(lattice(5, 4)).device == "cpu"


def test_a_cache_that_cannot_be_written_is_named(gpu, fresh, monkeypatch):
    break_step(
        monkeypatch, PermissionError(errno.EACCES, "Permission denied", str(costs.find_cache_folder() / "draft"))
    )
    with pytest.raises(gs.DeviceError, match=r"Permission denied.*CUPY_CACHE_DIR"):
        gs.fiedler(lattice(5, 4), device=gpu)


@pytest.mark.parametrize("failure", FAILURES, ids=repr)
def test_any_failure_falls_back_with_its_cause_and_frees_the_pool(failure, gpu, eager, monkeypatch):
    released, release = [], runtime.release_memory
    monkeypatch.setattr(runtime, "release_memory", lambda index: released.append(release(index)))
    break_step(monkeypatch, failure)
    with pytest.warns(UserWarning, match=f"running on the CPU.*{failure}"):
        found = gs.fiedler(lattice(9, 7))
    assert found.device == "cpu" and found.value == pytest.approx(2 - 2 * np.cos(np.pi / 9)) and released


@pytest.mark.parametrize("failure", FAILURES[:3], ids=repr)
def test_a_failing_library_is_a_device_error(failure, gpu, monkeypatch):
    break_step(monkeypatch, failure)
    with pytest.raises(gs.DeviceError, match="cuda:0"):
        gs.fiedler(lattice(5, 4), device=gpu)


@pytest.mark.parametrize("failure", [*FAILURES, gs.DeviceError("the user's own")], ids=repr)
@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_an_exception_from_the_callback_passes_through(name, failure, gpu, eager, recwarn):
    calls, own = [], type(failure)(*failure.args)
    with pytest.raises(type(own)) as caught:
        gs.bisect(lattice(9, 7), device=name, progress=lambda report: calls.append(report) or raising(own)())
    assert caught.value is own and len(calls) == 1 and not recwarn


def test_a_wrong_argument_is_not_blamed_on_the_gpu(gpu, eager, recwarn):
    with pytest.raises(ValueError, match="number of vertices"):
        gs.eigenpairs(lattice(3, 3), 10)
    assert not recwarn


@pytest.mark.parametrize(
    "arrange", [np.asarray, np.asfortranarray, lambda array: array[::2], lambda array: array.astype(">f8")]
)
def test_a_large_upload_is_not_staged_in_pinned_memory(arrange, gpu, monkeypatch):
    device, array = devices.open_gpu(), arrange(np.arange(600_000.0).reshape(-1, 3))
    with monkeypatch.context() as patch:
        patch.setattr(device.backend.xp, "asarray", raising(AssertionError("CuPy's asarray pins the whole array")))
        uploaded = device.put(array)
    np.testing.assert_array_equal(uploaded.get(), array)


def test_a_matrix_that_fails_in_a_batch_is_solved_alone(gpu, monkeypatch):
    linalg, alone = devices.open_gpu().backend.xp.linalg, []
    eigh = linalg.eigh

    def spoiled(matrices):
        values, vectors = eigh(matrices)
        if matrices.ndim == 3:
            vectors[1] = np.nan
        else:
            alone.append(matrices)
        return values, vectors

    monkeypatch.setattr(linalg, "eigh", spoiled)
    found = gs.embed_batch([gs.gallery.path(6)] * 3, 2, normalized=False, device=gpu)
    np.testing.assert_allclose(found.values, [2 - 2 * np.cos(np.pi * np.arange(1, 3) / 6)] * 3)
    assert len(alone) == 1 and np.isfinite(found.vectors).all()


@pytest.mark.parametrize(("method", "solver"), [("lanczos", "eigsh"), ("lobpcg", "lobpcg")])
def test_a_breakdown_in_cupys_solver_is_a_convergence_error(method, solver, gpu, monkeypatch):
    linalg = pytest.importorskip("cupyx.scipy.sparse.linalg")
    error = RuntimeError if solver == "eigsh" else ValueError
    monkeypatch.setattr(linalg, solver, lambda *_, **__: raising(error)())
    with pytest.raises(gs.ConvergenceError):
        gs.fiedler(lattice(40, 30), method=method, tol=1e-10, max_iter=5, device=gpu)


@pytest.mark.skipif(not SIMULATED, reason="tests the simulator's rule, which holds for every other test")
def test_the_library_may_not_compile_cub(gpu):
    mask = devices.open_gpu().put(np.ones((3, 2000), bool))
    assert (
        arrays.all_of(mask)
        and arrays.count_of(mask) == 6000
        and arrays.reduce_last_axis("sum", mask).tolist() == [2000] * 3
    )
    for call in ("mask.any()", "mask.sum(axis=1)", "mask.astype(float).argmax(axis=1)"):
        with pytest.raises(AssertionError, match="would compile CUB"):
            eval(call, {"__name__": "gpuspectral.planted", "mask": mask})
