"""Each job's contenders, and the check that recomputes its answers outside the library."""

from bench.jobs import assembly, batch, cluster, cuts, eigen, neighbors, partition, products, reading, startup

JOBS = {
    "copy": products.COPY,
    "upload": assembly.UPLOAD,
    "assembly": assembly.ASSEMBLY,
    "product": products.PRODUCT,
    "form": products.FORM,
    "sweep": cuts.SWEEP,
    "fiedler": eigen.FIEDLER,
    "eigenpairs": eigen.EIGENPAIRS,
    "bisect": cuts.BISECT,
    "partition": partition.DEFAULT,
    "fast": partition.FAST,
    "strong": partition.STRONG,
    "neighbors": neighbors.NEIGHBORS,
    "points": cluster.POINTS,
    "cluster": cluster.GRAPHS,
    "batch": batch.BATCH,
    "edge list": reading.EDGE_LIST,
    "metis file": reading.METIS_FILE,
    "help": startup.HELP,
    "first call": startup.FIRST_CALL,
}
