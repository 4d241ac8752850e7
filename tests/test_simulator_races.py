"""The simulator's race detector fails each racy kernel, and passes its correct twin."""

import cupy
import numpy as np
import pytest

from tests import simulator
from tests.simulator import KernelError, compile_with_nvrtc, without_race_detection

pytestmark = pytest.mark.skipif(not simulator.is_installed(), reason="the stand-in is not in use")
needs_hooks = pytest.mark.skipif(simulator.toolchain.SANITIZE, reason="the sanitizers replace the race detector")

# Each kernel takes an array of zeros, and is correct unless it is told to be `racy`.
SOURCE = """
__global__ void add_up(int* data, bool racy) {
  if (racy) data[0] += 1;
  else atomicAdd(data, 1);
}

__global__ void read_the_total(int* data, bool racy) {
  if (threadIdx.x > 0) atomicAdd(data, 1);
  if (!racy) __syncthreads();
  if (threadIdx.x == 0) data[1] = data[0];
}

__global__ void raise_a_flag(int* data, bool racy) {
  volatile int* flag = data;
  if (threadIdx.x == 0) data[1] = racy ? int(data[0]) : int(*flag);
  else if (threadIdx.x % 2) *flag = 1;
  else atomicOr(data, 1);
}

__global__ void only_read(int* data, bool racy) {
  volatile int* same = data;
  data[1 + threadIdx.x] = data[0] + same[0];
  if (racy && threadIdx.x == 9) same[0] = 1;
}

__global__ void pass_between_blocks(int* data, bool racy) {
  if (threadIdx.x == 0) data[blockIdx.x] = 1;
  __syncthreads();
  data[2 + 64 * blockIdx.x + threadIdx.x] = data[racy ? 1 - blockIdx.x : blockIdx.x];
}

__global__ void rotate_often(int* data, bool racy) {
  __shared__ int tile[64];
  int value = threadIdx.x;
  for (int round = 0; round < 100; round++) {
    tile[threadIdx.x] = value;
    __syncthreads();
    value = tile[(threadIdx.x + 1) % 64];
    if (!racy || round != 70) __syncthreads();
  }
  data[64 * blockIdx.x + threadIdx.x] = value;
}

__global__ void fill_a_table(int* data, bool racy) {
  extern __shared__ int table[];
  table[threadIdx.x] = 0;
  if (!racy) __syncthreads();
  int key = 1 + threadIdx.x % 20, slot = key % 7;
  for (int tries = 0; tries < 32; tries++, slot++) {
    int found = atomicCAS(&table[slot], 0, key);
    if (found == 0 || found == key) break;
  }
  __syncthreads();
  data[64 * blockIdx.x + threadIdx.x] = table[threadIdx.x];
}

__global__ void shuffle_is_no_barrier(int* data, bool racy) {
  data[threadIdx.x] = 1;
  if (racy) __shfl_sync(~0u, 0, 0);
  else __syncwarp();
  data[64 + threadIdx.x] = data[threadIdx.x ^ 1];
}

__global__ void read_another_warp(int* data, bool racy) {
  data[threadIdx.x] = 1;
  __syncwarp();
  data[64 + threadIdx.x] = data[threadIdx.x ^ (racy ? 32 : 16)];
}

__global__ void relay_through_a_lane(int* data, bool racy) {
  if (threadIdx.x == 0) data[0] = 1;
  if (threadIdx.x <= 1 && !racy) __syncwarp(0b011);
  if (threadIdx.x == 1 || threadIdx.x == 2) __syncwarp(0b110);
  if (threadIdx.x == 2) data[1] = data[0];
}

__global__ void overwrite_after_many_reads(int* data, bool racy) {
  if (threadIdx.x <= 32) data[1 + threadIdx.x] = data[0];
  if (racy) __syncwarp();
  else __syncthreads();
  if (threadIdx.x == 0) data[0] = 1;
}

__global__ void write_bytes(int* data, bool racy) {
  reinterpret_cast<bool*>(data)[racy ? threadIdx.x / 2 : threadIdx.x] = true;
}

__global__ void mix_widths(int* data, bool racy) {
  if (threadIdx.x == 0) reinterpret_cast<double*>(data)[1] = 1;
  __shfl_sync(~0u, 0, 0);
  if (threadIdx.x == 1) reinterpret_cast<char*>(data)[racy ? 15 : 16] = 1;
}

struct Triple { int values[3]; };
__global__ void copy_structs(int* data, bool racy) {
  Triple* triples = reinterpret_cast<Triple*>(data);
  triples[threadIdx.x] = triples[racy ? 63 : 64];
}

__global__ void shift_left(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x + 1]; }

__global__ void claim(int* data, bool racy) {
  volatile int* owner = data;
  bool won = racy ? *owner == 0 : atomicCAS(data, 0, 1) == 0;
  if (won && racy) *owner = 1;
  if (won) atomicAdd(&data[1 + blockIdx.x], 1);
}
"""
# The kernel, and how many blocks and threads run it.
TWINS = [
    ("add_up", 1, 64),
    ("add_up", 2, 1),
    ("read_the_total", 1, 64),
    ("raise_a_flag", 1, 64),
    ("only_read", 1, 64),
    ("pass_between_blocks", 2, 64),
    ("rotate_often", 3, 64),
    ("fill_a_table", 3, 64),
    ("shuffle_is_no_barrier", 1, 64),
    ("read_another_warp", 1, 64),
    ("relay_through_a_lane", 1, 64),
    ("overwrite_after_many_reads", 1, 64),
    ("write_bytes", 1, 64),
    ("mix_widths", 1, 64),
    ("copy_structs", 1, 64),
]
ORDERS = 20  # Each launch of a kernel runs its threads in another order.


def kernel(name):
    return cupy.RawModule(code=SOURCE, name_expressions=[name]).get_function(name)


def run(function, racy, blocks=1, threads=64):
    data = cupy.zeros(256, np.int32)
    function((blocks,), (threads,), (data, racy), shared_mem=256)
    return data


def test_the_kernels_are_valid_cuda():
    compile_with_nvrtc(SOURCE, ["add_up"])


@pytest.mark.parametrize(("name", "blocks", "threads"), TWINS)
def test_a_correct_kernel_passes(name, blocks, threads):
    function = kernel(name)
    for _ in range(ORDERS):
        run(function, False, blocks, threads)


@needs_hooks
@pytest.mark.parametrize(("name", "blocks", "threads"), TWINS)
def test_its_racy_twin_fails_in_every_order(name, blocks, threads):
    function = kernel(name)
    for _ in range(ORDERS):
        with pytest.raises(KernelError, match=f"{name}: data race"):
            run(function, True, blocks, threads)


@needs_hooks
def test_a_race_names_both_source_lines():
    with pytest.raises(KernelError, match="byte 0 of array 0") as failure:
        run(kernel("read_the_total"), True)
    for text in ("if (threadIdx.x > 0) atomicAdd(data, 1);", "if (threadIdx.x == 0) data[1] = data[0];"):
        line = SOURCE[: SOURCE.index(text)].count("\n") + 1
        assert f"kernel.cu:{line} " in str(failure.value)


@needs_hooks
def test_a_const_argument_is_watched_if_another_argument_can_write_it():
    data = cupy.zeros(65, np.int32)
    kernel("shift_left")((1,), (64,), (data, data.copy()))
    with pytest.raises(KernelError, match="data race"):
        kernel("shift_left")((1,), (64,), (data, data))


@needs_hooks
def test_preemption_exposes_a_check_followed_by_a_store():
    function = kernel("claim")
    assert {int(run(function, False)[1]) for _ in range(ORDERS)} == {1}
    assert max(int(run(function, True)[1]) for _ in range(ORDERS)) > 1


@needs_hooks
def test_replays_are_checked_and_do_not_race_with_each_other():
    data, graphs = cupy.zeros(1, np.int32), {}
    for racy in (False, True):
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            kernel("add_up")((1,), (1,), (data, True))  # A single thread cannot race.
            kernel("add_up")((2,), (32,), (data, racy))
            graphs[racy] = stream.end_capture()
    for _ in range(100):
        graphs[False].launch()
    assert data.item() == 6500
    with pytest.raises(KernelError, match="data race"):
        graphs[True].launch()


@needs_hooks
def test_the_detector_can_be_turned_off():
    with without_race_detection():
        assert run(kernel("add_up"), True)[0] == 64
    with pytest.raises(KernelError, match="data race"):
        run(kernel("add_up"), True)
