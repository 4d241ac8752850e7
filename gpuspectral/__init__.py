"""Spectral partitioning of large graphs on NVIDIA GPUs, with a NumPy/SciPy fallback."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in ``__init__.pyi``. Each loads on first use, which keeps `gpuspectral --help` quick.
__getattr__, _, _public_names = lazy_loader.attach_stub(__name__, __file__)
# Most of these need an extra, so ``import *`` leaves them out.
_SUBMODULES = ("distributed", "gallery", "plot", "pyg", "pymetis", "sklearn")
__all__ = [name for name in _public_names if name not in _SUBMODULES]


def __dir__() -> list[str]:
    return [*__all__, "gallery"]
