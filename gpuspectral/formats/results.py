"""Writing tables: per-vertex results, and the rows of an edge list."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpuspectral.formats.arrays import write_members
from gpuspectral.tables.cells import NUMBER

DELIMITERS = {"csv": ",", "tsv": "\t", "edgelist": " "}
# A spreadsheet evaluates a cell that starts like this as a formula. Leading apostrophes are matched too, so that
# escaping can be undone.
FORMULA = r"'*[=+\-@\t\r]"
BATCH_ROWS = 2**16  # Rows are written in batches of this many, which makes the overhead per batch negligible.


def write(arrays: Mapping[str, np.ndarray], file: BinaryIO, format: str) -> None:
    """Write the columns ``arrays``, of which the first holds the names."""
    if format == "npy":
        values = list(arrays.values())[1:]
        np.save(file, values[0] if len(values) == 1 else np.column_stack(values), allow_pickle=False)
    elif format == "npz":
        write_members(dict(arrays), file)
    else:
        columns: dict[str, pa.Array] = {}
        for title, array in arrays.items():
            parts = {title: array} if array.ndim == 1 else {f"{title}_{i}": part for i, part in enumerate(array.T, 1)}
            columns |= {title: as_column(part, format) for title, part in parts.items()}
        write_columns(columns, file, format if format in ("tsv", "parquet") else "csv")


def write_batches(batches: Iterator[Mapping[str, np.ndarray]], file: BinaryIO, format: str) -> None:
    """Write a table of numbers that comes in several ``batches`` of rows, as Parquet, TSV or else CSV."""
    first = next(batches)
    if format == "parquet":
        from pyarrow import parquet

        with parquet.ParquetWriter(file, pa.table(first).schema) as writer:
            for batch in itertools.chain([first], batches):
                writer.write_table(pa.table(batch))
        return
    format = "tsv" if format == "tsv" else "csv"
    write_columns(first, file, format)
    for batch in batches:
        write_rows(batch, file, DELIMITERS[format])


def write_columns(columns: Mapping[str, Any], file: BinaryIO, format: str) -> None:
    """Write a header and rows. In a plain edge list the header is a comment, which other programs skip."""
    if format == "parquet":
        from pyarrow import parquet

        parquet.write_table(pa.table(columns), file)
    else:
        file.write(f"{'# ' * (format == 'edgelist')}{DELIMITERS[format].join(columns)}\n".encode())
        write_rows(columns, file, DELIMITERS[format])


def write_rows(columns: Mapping[str, Any], file: BinaryIO, delimiter: str) -> None:
    """Write the rows without a header. Strings are put in quotes only if at least one of them needs it."""
    table = pa.table(columns)
    texts = [column for column in table.columns if pa.types.is_large_string(column.type)]
    quote = any(pc.any(pc.match_substring_regex(text, rf'^[#%]|["\r\n\t,;|{{{delimiter}]')).as_py() for text in texts)
    style = "needed" if quote else "none"
    options = pyarrow.csv.WriteOptions(
        include_header=False, batch_size=BATCH_ROWS, delimiter=delimiter, quoting_style=style
    )
    pyarrow.csv.write_csv(table, file, options)


def as_column(array: np.ndarray, format: str) -> pa.Array:
    """Convert ``array`` to Arrow. In text formats, a name that looks like a formula is escaped with an apostrophe."""
    if array.dtype.kind in "biuf":
        return pa.array(array.astype(np.int8) if array.dtype == bool and format != "parquet" else array)
    texts = pa.array(map(str, array.tolist()), pa.large_string(), size=len(array))
    risky = pc.match_substring_regex(texts, f"^{FORMULA}")
    if format == "parquet" or not pc.any(risky).as_py():
        return texts
    escaped = pc.utf8_replace_slice(texts, 0, 0, "'")
    return pc.if_else(pc.and_not(risky, pc.match_substring_regex(texts, f"^{NUMBER}$")), escaped, texts)


def unescape(names: np.ndarray) -> np.ndarray:
    """Remove the apostrophes that ``as_column`` put before names that look like spreadsheet formulas."""
    if names.dtype != object or not any(name.startswith("'") for name in names):
        return names
    return pc.replace_substring_regex(pa.array(names), f"^'({FORMULA})", r"\1").to_numpy(zero_copy_only=False)
