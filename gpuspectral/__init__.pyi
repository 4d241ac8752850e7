# The one list of public names. Editors read it, and `__init__.py` loads each name from it on first use.

from . import distributed as distributed
from . import gallery as gallery
from . import plot as plot
from . import pyg as pyg
from . import pymetis as pymetis
from . import sklearn as sklearn
from .clustering.api import cluster as cluster
from .clustering.result import Clustering as Clustering
from .cuts.bisection import bisect as bisect
from .cuts.cheeger import CheegerBounds as CheegerBounds
from .cuts.cheeger import cheeger_bounds as cheeger_bounds
from .cuts.local import local_cut as local_cut
from .cuts.metrics import Metrics as Metrics
from .cuts.metrics import evaluate as evaluate
from .cuts.sweep import Cut as Cut
from .cuts.sweep import sweep_cut as sweep_cut
from .eigen.batch import BatchEmbedding as BatchEmbedding
from .eigen.batch import embed_batch as embed_batch
from .eigen.spectrum import Eigenpairs as Eigenpairs
from .eigen.spectrum import Fiedler as Fiedler
from .eigen.spectrum import eigenpairs as eigenpairs
from .eigen.spectrum import embed as embed
from .eigen.spectrum import fiedler as fiedler
from .errors import BalanceError as BalanceError
from .errors import ConvergenceError as ConvergenceError
from .errors import DeviceError as DeviceError
from .errors import GraphError as GraphError
from .formats import read_graph as read_graph
from .formats import read_points as read_points
from .formats import write_graph as write_graph
from .graphs.affinity import knn_graph as knn_graph
from .graphs.conversion import as_graph as as_graph
from .graphs.gaussian import gaussian_graph as gaussian_graph
from .graphs.graph import Graph as Graph
from .graphs.matrices import components as components
from .graphs.matrices import incidence as incidence
from .graphs.matrices import laplacian as laplacian
from .graphs.matrices import quadratic_form as quadratic_form
from .graphs.meshes import mesh_graph as mesh_graph
from .partitioning.api import Partition as Partition
from .partitioning.api import partition as partition
from .partitioning.api import refine as refine
from .results import Progress as Progress

__version__: str
