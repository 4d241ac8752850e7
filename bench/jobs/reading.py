"""From a text file to a graph on the host."""

import numpy as np
import scipy.sparse as sp

import gpuspectral as gs
from bench.contest import OURS, Contender, Job
from bench.inputs import Task
from bench.jobs.assembly import check_structure, symmetric_csr


def read_graph(suffix: str) -> Contender:
    def prepare(task: Task):
        path = task.file(suffix)
        return lambda: gs.read_graph(path)

    return Contender(OURS, prepare, on_host=True)


def pandas(engine: str) -> Contender:
    def prepare(task: Task):
        import pandas

        path = task.file(".csv")

        def run():
            table = pandas.read_csv(path, engine=engine, dtype=np.int32)
            first, second = (table[column].to_numpy() for column in table)
            return symmetric_csr(sp, np, first, second, max(first.max(), second.max()) + 1)

        return run

    return Contender(f"pandas ({engine}) + SciPy", prepare, ("pandas",), on_host=True)


PEERS = (pandas("c"), pandas("pyarrow"))
EDGE_LIST = Job(
    "Reading an edge list",
    "A CSV file in the page cache. Peers are told the types, and validate nothing.",
    (read_graph(".csv"), *PEERS),
    check_structure,
    race=False,
)
METIS_FILE = Job(
    "Reading a METIS file",
    "Peers read the same graph as an edge list, which has half as many numbers.",
    (read_graph(".metis"), *PEERS),
    check_structure,
    race=False,
)
