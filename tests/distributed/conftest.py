import pytest

from gpuspectral.backends.mpi import communicator, rows
from gpuspectral.partitioning.presets import PRESETS


@pytest.fixture(autouse=True)
def _distribute_small_graphs(monkeypatch):
    """Small graphs get several distributed levels, long messages are split, and the balancer sees only a sample."""
    monkeypatch.setattr(rows, "GATHER_SIZE", 600)
    monkeypatch.setattr(communicator, "MESSAGE_BYTES", 4096)
    for effort, preset in PRESETS.items():
        options = {
            "initial_partitioning": preset.initial_partitioning._replace(min_vertex_count=100),
            "balancing": preset.balancing._replace(sample_size=200),
        }
        monkeypatch.setitem(PRESETS, effort, preset._replace(**options))
