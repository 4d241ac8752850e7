"""The parallel loop of the compiled code."""

import concurrent.futures

import numba
import numpy as np
import pytest

from gpuspectral.backends.cpu.jit.parallel import parallel_task, run_tasks, start_team


@parallel_task
@numba.njit
def add_square(index, sums):
    sums[index] += index * index


@numba.njit(nogil=True)
def repeat_loop(team, sums, repeat_count):
    for _ in range(repeat_count):
        run_tasks(team, len(sums), add_square(sums))


def sum_squares(task_count):
    sums = np.zeros(task_count, np.int64)
    repeat_loop(start_team(10**9)[0], sums, 2000)
    return sums


@pytest.mark.parametrize("task_count", [0, 1, 2, 37])
def test_each_task_runs_once_in_each_loop(task_count):
    np.testing.assert_array_equal(sum_squares(task_count), 2000 * np.arange(task_count) ** 2)


def test_concurrent_loops_run_only_their_own_tasks():
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        for sums in pool.map(sum_squares, [5, 50, 11, 23, 2, 64]):
            np.testing.assert_array_equal(sums, 2000 * np.arange(len(sums)) ** 2)
