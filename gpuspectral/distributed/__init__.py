"""Graphs that are spread over MPI ranks. This needs the extra ``mpi``, which installs mpi4py.

Build a `DistributedGraph`, or read one with `read_graph`, and pass it on every rank to `gpuspectral.partition`,
``refine``, ``evaluate``, ``fiedler``, ``eigenpairs``, ``embed``, ``bisect`` or ``quadratic_form``. The examples in this
package show the output on a single rank.

Examples
--------
>>> import gpuspectral as gs
>>> path = DistributedGraph.from_edges([0, 1, 2], [1, 2, 3])
>>> gs.partition(path, 2).cut_weight
1.0
"""

from gpuspectral.distributed.graph import DistributedGraph
from gpuspectral.distributed.reading import read_graph

__all__ = ["DistributedGraph", "read_graph"]
