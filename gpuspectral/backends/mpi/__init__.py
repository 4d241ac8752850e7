"""Graphs whose rows are distributed over MPI ranks, which the code calls *shared* graphs.

Each rank owns consecutive rows. Its *ghosts* are the other ranks' vertices that its rows touch, and are numbered after
its own. The steps here wrap those of a rank's own backend in halo exchanges and reductions, so the drivers run
unchanged. Every rank owns at least one row on every level.
"""
