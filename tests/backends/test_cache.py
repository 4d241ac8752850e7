"""The disk cache of compiled functions."""

from pathlib import Path

import numba
import pytest

from gpuspectral.backends.cpu.jit import cache
from gpuspectral.backends.cpu.jit.compiler import entry_point


def double(value):
    return 2 * value


@pytest.fixture
def directories(tmp_path, monkeypatch):
    directories = [tmp_path / "first", tmp_path / "second"]
    monkeypatch.setattr(cache, "list_cache_directories", lambda: directories)
    return directories


def count_cache_hits(*values):
    """Call a new dispatcher, which knows as little as one in another process."""
    function = entry_point(double)
    assert [function(value) for value in values] == [2 * value for value in values]
    return sum(function.stats.cache_hits.values())


def test_two_writers_that_see_an_empty_cache_keep_their_own_signatures(directories):
    for index, value in enumerate((3, 0.25)):
        directories[0] = directories[1].with_name(f"writer{index}")
        assert count_cache_hits(value) == 0
    for path in directories[0].with_name("writer0").iterdir():
        path.replace(directories[0] / path.name)
    assert count_cache_hits(0.25, 3) == 2


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-99], lambda data: data[:-99] + bytes(99)])
def test_a_damaged_file_is_replaced(directories, damage):
    count_cache_hits(3)
    (path,) = directories[0].iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [count_cache_hits(3), count_cache_hits(3)] == [0, 1]


def test_a_read_only_cache_is_used_and_a_failed_write_is_ignored(directories, monkeypatch):
    def fail(*arguments):
        raise OSError("No space left on device")

    count_cache_hits(3)
    monkeypatch.setattr(Path, "replace", fail)
    assert count_cache_hits(3, 0.25) == 1
    assert [len(list(directory.iterdir())) for directory in directories] == [1, 0]


def test_the_second_directory_serves_if_the_first_cannot_be_written(directories):
    directories[0].touch()
    assert [count_cache_hits(3), count_cache_hits(3)] == [0, 1]


def test_numba_cache_dir_is_honoured(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert count_cache_hits(3) == 0 and len(list(tmp_path.rglob("*.nbc"))) == 1
