"""Shifted offsets fail a kernel that keeps an entry's index in 32 bits, and leave a correct one as it was."""

import cupy
import numpy as np
import pytest

from tests import simulator
from tests.simulator import KernelError, shifted_offsets

pytestmark = pytest.mark.skipif(not simulator.is_installed(), reason="the stand-in is not in use")

SOURCE = """
template <class Index> __global__ void add_rows(const long long* offsets, const int* values, double* out) {
  for (Index entry = offsets[threadIdx.x]; entry != Index(offsets[threadIdx.x + 1]); entry++)
    out[entry] = values[entry] + threadIdx.x;
}
"""
OFFSETS = np.int64([0, 2, 2, 6])
EXPECTED = [0, 1, 4, 5, 6, 7]


def add_rows(index_type):
    name, out = f"add_rows<{index_type}>", cupy.empty(6)
    function = cupy.RawModule(code=SOURCE, name_expressions=[name]).get_function(name)
    function((1,), (3,), (cupy.asarray(OFFSETS), cupy.arange(6, dtype=np.int32), out))
    return out.tolist()


@pytest.mark.parametrize("amount", [2**31, 2**32])
def test_a_wide_index_passes(amount):
    with shifted_offsets(OFFSETS, amount) as shift:
        assert add_rows("long long") == EXPECTED
    assert shift.launches == {"add_rows<long long>": 1}


@pytest.mark.skipif(simulator.toolchain.SANITIZE, reason="the sanitizers abort instead")
@pytest.mark.parametrize(("index_type", "amount"), [("int", 2**31), ("unsigned", 2**32)])
def test_a_narrow_index_fails(index_type, amount):
    assert add_rows(index_type) == EXPECTED
    with shifted_offsets(OFFSETS, amount), pytest.raises(KernelError, match="illegal memory access"):
        add_rows(index_type)


def test_other_matrices_and_excepted_kernels_are_left_alone():
    with shifted_offsets(2 * OFFSETS, 2**32):
        assert add_rows("int") == EXPECTED
    with shifted_offsets(OFFSETS, 2**32, except_kernels=["add_rows<int>"]):
        assert add_rows("int") == EXPECTED
