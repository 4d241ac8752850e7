"""Reading graphs and points from files, and writing graphs and per-vertex results. PyArrow is loaded on first use."""

from gpuspectral.formats.api import (
    FORMATS,
    format_of,
    read_graph,
    read_points,
    write_graph,
    write_parts,
    write_table,
)
from gpuspectral.formats.output import atomic_write, check_output

__all__ = [
    "FORMATS",
    "atomic_write",
    "check_output",
    "format_of",
    "read_graph",
    "read_points",
    "write_graph",
    "write_parts",
    "write_table",
]
