"""The simulator fails a use of an array that is not ordered after its last use on another stream."""

import cupy
import numpy as np
import pytest

from tests import simulator
from tests.simulator import KernelError

pytestmark = pytest.mark.skipif(not simulator.is_installed(), reason="the stand-in is not in use")

SOURCE = "__global__ void increment(double* x) { x[threadIdx.x] += 1; }"


def increment(x):
    cupy.RawModule(code=SOURCE, name_expressions=["increment"]).get_function("increment")((1,), (len(x),), (x,))


def replay_increment(x):
    with cupy.cuda.Stream(non_blocking=True) as private:
        private.begin_capture()
        increment(x)
        graph = private.end_capture()
    graph.launch()


def wait_through_a_third_stream(first, second):
    third = cupy.cuda.Stream(non_blocking=True)
    third.wait_event(first.record())
    second.wait_event(third.record())


def read_something_else(first, second):
    with first:
        cupy.zeros(1).get()


USES = {
    "kernel": increment,
    "graph": replay_increment,
    "operation": lambda x: x[1:] + 1,
    "get": lambda x: x.get(),
    "scalar": lambda x: float(x[0]),
    "set": lambda x: x.set(np.ones(4)),
}
WAITS = {
    "stream": lambda first, second: first.synchronize(),
    "device": lambda first, second: cupy.cuda.Device().synchronize(),
    "event on the host": lambda first, second: first.record().synchronize(),
    "event on the stream": lambda first, second: second.wait_event(first.record()),
    "third stream": wait_through_a_third_stream,
    "host read": read_something_else,
}


def make_stream(kind):
    return cupy.cuda.Stream.null if kind == "default" else cupy.cuda.Stream(non_blocking=kind == "non-blocking")


def zeros_on(stream):
    with stream:
        return cupy.zeros(4)


@pytest.mark.parametrize("use", USES)
def test_every_kind_of_use_must_wait(use):
    first = make_stream("non-blocking")
    x = zeros_on(first)
    with pytest.raises(KernelError, match="stream order"):
        USES[use](x)
    first.synchronize()
    USES[use](x)


@pytest.mark.parametrize("wait", WAITS)
def test_every_kind_of_wait_orders_earlier_work_only(wait):
    first, second = make_stream("non-blocking"), make_stream("non-blocking")
    earlier = zeros_on(first)
    WAITS[wait](first, second)
    later = zeros_on(first)
    with second:
        increment(earlier)
        with pytest.raises(KernelError, match="stream order"):
            increment(later)


@pytest.mark.parametrize(("first", "second"), [("default", "blocking"), ("blocking", "default")])
def test_the_default_stream_and_blocking_streams_wait_for_each_other(first, second):
    x = zeros_on(make_stream(first))
    with make_stream(second):
        increment(x)


@pytest.mark.parametrize(
    ("first", "second"), [("blocking", "blocking"), ("default", "non-blocking"), ("non-blocking", "blocking")]
)
def test_other_streams_do_not(first, second):
    x = zeros_on(make_stream(first))
    with make_stream(second), pytest.raises(KernelError, match="stream order"):
        increment(x)


def test_a_graph_runs_on_the_stream_that_launches_it():
    x = cupy.zeros(4)
    with make_stream("non-blocking") as private:
        private.begin_capture()
        increment(x)
        graph = private.end_capture()
    graph.launch()
    with pytest.raises(KernelError, match="increment: stream order"):
        graph.launch(private)
