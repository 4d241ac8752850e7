"""A pytest plugin that gives each CuPy array an allocation of its own, so that memcheck knows where it ends."""

from gpuspectral.backends import detection

if detection.absence() is None:
    import cupy

    cupy.cuda.set_allocator(None)
