"""A table of titled columns, which can report the line or row that each cell came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuspectral.core.arrays import is_instance
from gpuspectral.errors import GraphError, quote
from gpuspectral.tables.cells import Column, Locate, is_number, is_text, parse_decimals

# This many leading rows are sampled to infer what a column holds. They are enough to outnumber any title lines.
SAMPLE_ROWS = 40
# This matches a number with a currency sign or a unit, such as $5 or 3 km.
AMOUNT = re.compile(r"[^\w#]{0,2}[0-9][0-9.,'\s]*(?:[^\w]{0,3}|\s\D{1,3}|[ck]?[mg])")


@dataclass(frozen=True)
class Table:
    columns: list[Column]  # These hold strings, unless their types are already known.
    titles: list[str] | None
    locate: Locate
    delimiter: str | None = None  # This is None unless the table came from a text file.
    notes: tuple[str, ...] = ()  # These tell the user which line was the header, and which were skipped.

    @staticmethod
    def of(data: Any) -> "Table":
        """Convert a pandas frame, or any table that Arrow accepts, such as a Polars frame."""
        is_pandas = is_instance(data, "pandas", "DataFrame")
        if is_pandas and data.columns.name is not None and data.index.name is not None:
            raise GraphError("this frame is a cross table; pass frame.stack().reset_index() for a row for each edge")
        try:
            if is_pandas:  # Grouping by the two ends leaves them in the index.
                data = (data.reset_index() if data.index.nlevels > 1 else data).rename(columns=str)
            table = pa.Table.from_pandas(data, preserve_index=False) if is_pandas else pa.table(data)
        except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
            raise GraphError(f"each column of a table must hold only numbers or only text: {error}") from None
        if not table.num_rows:
            raise GraphError("the table is empty")
        return Table(list(map(_simplify_type, table.columns)), table.column_names, lambda index: f"row {index + 1}")

    def __len__(self) -> int:
        return len(self.columns[0])

    def title(self, position: int) -> str | None:
        return self.titles[position] if self.titles else None

    def label(self, position: int) -> str:
        """The name by which a user can select this column: its title if that is unambiguous, or its position from 1."""
        title = self.title(position)
        is_usable = title and "," not in title and self.titles and self.titles.count(title) == 1
        return title if title and is_usable else str(position + 1)

    def list_labels(self, positions: Sequence[int] | None = None) -> str:
        """List the labels of the given columns, or of all, for a message. At most ten are shown."""
        labels = [quote(self.label(i)) for i in positions or range(len(self.columns))]
        return ", ".join(labels[:10] + ["..."] * (len(labels) > 10))

    def find(self, label: str) -> int:
        """Return the position of the column ``label``, which is a title (ignoring case) or a position from 1."""
        for fold in (str, str.casefold):
            found = [i for i, title in enumerate(self.titles or ()) if fold(title) == fold(label)]
            if len(found) == 1:
                return found[0]
        if label.isdecimal() and 1 <= int(label) <= len(self.columns):
            return int(label) - 1
        raise GraphError(f"no single column is called {quote(label)}; the columns are {self.list_labels()}")

    def sample(self, position: int) -> list[str]:
        """The first cells of a column that are not empty."""
        column = self.columns[position]
        cells = [str(cell) for cell in column[:SAMPLE_ROWS].to_pylist() if cell not in (None, "")]
        if not cells:
            filled = column.filter(pc.not_equal(column, "")) if is_text(column) else column.drop_null()
            return list(map(str, filled[:SAMPLE_ROWS].to_pylist()))
        return cells

    def holds_numbers(self, position: int) -> bool:
        """Whether any sampled cell is a number.

        Amounts such as ``$5`` and ``3 km`` count too, so that their column causes an error instead of being skipped.
        """
        return any(is_number(cell) or AMOUNT.fullmatch(cell) for cell in self.sample(position))

    def holds_fractions(self, position: int) -> bool:
        cells = self.sample(position)
        return all(map(is_number, cells)) and any(float(cell.replace(",", ".")) % 1 for cell in cells)

    def find_nonempty(self) -> list[int]:
        """The positions of the columns that are not empty."""
        return [position for position in range(len(self.columns)) if self.sample(position)]

    def parse_numbers(self, position: int, what: str, advice: str = "") -> np.ndarray:
        return parse_decimals(self.columns[position], what, self.locate, self.delimiter, advice)

    def describe(self, roles: dict[str, Sequence[int]]) -> tuple[str, ...]:
        """Return notes for the user: which columns took each role, which were skipped, and the table's own notes."""
        left = [position for position in self.find_nonempty() if not any(position in taken for taken in roles.values())]
        return (
            *(
                f"{role} {'from ' * (role != 'skipped')}column{'s' * (len(taken) > 1)} {self.list_labels(taken)}"
                if taken
                else f"no {role}"
                for role, taken in (roles | ({"skipped": left} if left else {})).items()
            ),
            *self.notes,
        )


def _simplify_type(column: Column) -> Column:
    """Decode a dictionary-encoded column, and turn string views into ordinary strings."""
    if pa.types.is_dictionary(column.type):
        return pa.chunked_array([_simplify_type(chunk.dictionary).take(chunk.indices) for chunk in column.chunks])
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column
