"""With no GPU, the CUDA backend runs on the simulator, so a test that takes ``device`` covers both backends."""

import pytest

from gpuspectral.backends import costs, detection

SIMULATED = detection.absence() is not None


def pytest_configure(config):
    if SIMULATED:
        from tests import simulator

        simulator.install()


@pytest.fixture(autouse=True, scope="session")
def _own_kernel_cache(tmp_path_factory):
    """The simulator compiles nothing for CuPy, so it must not say in CuPy's cache that it has."""
    with pytest.MonkeyPatch.context() as patch:
        if SIMULATED:
            patch.setenv("CUPY_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        yield


@pytest.fixture
def eager(monkeypatch):
    """``device="auto"`` takes a GPU for any call."""
    monkeypatch.setattr(costs.Work, "is_worth_a_gpu", lambda *_: True)


@pytest.fixture
def gpu(monkeypatch):
    """The name of a CUDA device, real or simulated."""
    if SIMULATED:
        monkeypatch.setattr(detection, "absence", lambda: None)
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"
