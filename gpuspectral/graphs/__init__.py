"""Graphs: the validated type, conversion to it, its matrices, and coarsening."""
