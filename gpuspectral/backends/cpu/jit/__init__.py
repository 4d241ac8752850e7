"""The loops that Numba compiles: coarsening, moving vertices and bisecting, on plain host arrays.

Importing a module of this package imports Numba, which takes a third of a second. Other packages therefore import
them only inside the calls that need them.
"""
