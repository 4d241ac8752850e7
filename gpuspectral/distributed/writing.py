"""One file from all ranks' rows. Rank 0 writes it, and holds one rank's rows at a time."""

from collections.abc import Iterator, Mapping

import numpy as np

from gpuspectral.backends.mpi.communicator import Communicator
from gpuspectral.formats.api import format_of
from gpuspectral.formats.files import FilePath
from gpuspectral.formats.output import atomic_write
from gpuspectral.formats.results import write_batches, write_rows


def write_table(ranks: Communicator, path: FilePath, columns: Mapping[str, np.ndarray], is_bare: bool) -> None:
    """Write all ranks' rows of ``columns`` to ``path``, atomically.

    The file is Parquet, TSV or CSV, as its name says. With ``is_bare``, it has only numbers, and no header.
    """
    with ranks.fail_together():
        batches = _stream_batches(ranks, columns)
        if ranks.rank:
            list(batches)
            return
        with atomic_write(path) as file:
            if is_bare:
                for batch in batches:
                    write_rows(batch, file, " ")
            else:
                write_batches(batches, file, format_of(path))


def _stream_batches(ranks: Communicator, columns: Mapping[str, np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
    for arrays in zip(*map(ranks.stream_to_first_rank, columns.values())):
        yield dict(zip(columns, arrays))
