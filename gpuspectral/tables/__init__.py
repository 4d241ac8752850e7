"""Interpreting a table, from a file or from memory, as edges or points by the rules in docs/formats.md.

Most modules of this package import PyArrow.
"""
