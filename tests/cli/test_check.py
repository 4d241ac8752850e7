"""``gpuspectral check``."""

import dataclasses

import numpy as np
import pytest

from gpuspectral.backends import detection
from gpuspectral.backends.cuda import launch
from gpuspectral.cli.comparison import compare, make_trials
from tests.conftest import SIMULATED


def test_the_devices_agree(cli, gpu):
    found = cli.json("check --vertices 1000")
    assert found["passed"] and found["device"] == "cuda:0" and {"cupy", "gpu", "numba"} <= set(found["versions"])
    assert len(found["calls"]) == 9 and all(
        call["gpu_seconds"] and not call["fault"] for call in found["calls"].values()
    )


def test_without_a_gpu_only_the_cpu_runs_unless_one_is_asked_for(cli, monkeypatch):
    monkeypatch.setattr(detection, "absence", lambda: "no NVIDIA driver is installed")
    assert cli.text("check --vertices 200").endswith("no GPU was checked\n")
    assert "no NVIDIA driver" in cli.error("check --device cuda")


@pytest.mark.skipif(not SIMULATED, reason="a wrong kernel could spoil a real GPU's context for the other tests")
def test_a_bug_in_a_kernel_fails_it(cli, gpu, monkeypatch):
    source_of = launch.read_source

    def planted(file, *settings):
        source, names = source_of(file, *settings)
        return source.replace("= -weight_at(weights, entry) /", "= weight_at(weights, entry) /"), names

    def forget_kernels():
        launch._load_module.cache_clear()
        launch.load_kernel.cache_clear()

    monkeypatch.setattr(launch, "read_source", planted)
    forget_kernels()
    try:
        status, out, _ = cli("check --vertices 200")
    finally:
        forget_kernels()
    assert status == 1 and "MISMATCH: quadratic form" in out and "FAILED on cuda:0: laplacian" in out


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("fiedler", "value"),
        ("fiedler", "vector"),
        ("eigenpairs", "values"),
        ("eigenpairs", "vectors"),
        ("embed_batch", "values"),
        ("embed_batch", "vectors"),
    ],
)
def test_a_fault_in_either_half_of_a_result_shows(name, field):
    trial = make_trials(200)[name]
    right = trial.call("cpu")
    wrong = dataclasses.replace(right, **{field: getattr(right, field) * np.nan})
    assert compare(dataclasses.replace(trial, call=lambda _: right), "cuda").fault is None
    assert compare(dataclasses.replace(trial, call={"cpu": right, "cuda": wrong}.get), "cuda").fault
