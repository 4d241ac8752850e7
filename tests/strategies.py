"""Small random graphs for Hypothesis: weighted or not, disconnected, and with hubs."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from tests.graphs import tangle


def quick(examples):
    return settings(
        max_examples=examples, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )


@st.composite
def graphs(draw, least=2, most=10):
    n = draw(st.integers(least, most))
    isolated = draw(st.sampled_from([0, 0, 0, n // 4]))
    hubs = draw(st.lists(st.integers(1, n - isolated), max_size=2))
    return tangle(n, draw(st.integers(0, 7)), draw(st.integers(0, 999)), hubs, draw(st.booleans()), isolated)
