"""The modules whose doctests an ordinary run leaves out."""

from importlib.util import find_spec

# These doctests start MPI, after which it may be unsafe for a process to fork or to launch mpiexec, as other tests do.
# tests/distributed/test_ranks.py runs them in a process of their own, by naming the folder.
collect_ignore = ["gpuspectral/distributed"]
if not find_spec("torch_geometric"):  # This module cannot be imported without PyTorch Geometric.
    collect_ignore.append("gpuspectral/pyg.py")
