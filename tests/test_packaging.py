"""Installed outside the checkout, the package runs and has its kernels."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROGRAM = """
import importlib.resources, sys, gpuspectral as gs
print(gs.__file__, gs.bisect(gs.gallery.grid(20, 5), objective="expansion", refine=sys.argv[1] == "wheel").weight)
print(*sorted(file.name for file in (importlib.resources.files("gpuspectral") / "kernels").iterdir()))
"""

pytest.importorskip("hatchling")


def run(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_installed_package(source, tmp_path):
    if source != "git":
        run("-m", "hatchling", "build", "--target", source, "--directory", tmp_path / "dist", cwd=ROOT)
        (requirement,) = (tmp_path / "dist").iterdir()
    elif (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    site = tmp_path / "site"
    run("-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--target", site, requirement)
    # Refining compiles Numba's loops, and doing so from one installation is enough.
    found, kernels = run("-c", PROGRAM, source, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(site)}).splitlines()
    assert found == f"{site / 'gpuspectral' / '__init__.py'} 5.0"
    assert {"common.cuh", "rows.cuh", "products.cu"} <= set(kernels.split())
    assert not (site / "gpuspectral" / "kernels").is_symlink()
