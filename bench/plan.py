"""Which cases make up each piece, at each size."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from bench.contest import FROM_HOST, ON_CPU, OURS, Case

SMALL_GRAPH = 35
COMMUNITY_JOBS = ("no k", "modularity")
LOAD_COUNTS = (2, 3, 5)
HUB_VARIATION = 0.6  # In a network, the standard deviation of the degrees is above this share of their mean.
LEAST_REAL_SIZE = 10_000  # vertices; on fewer, a ratio of times shows only Python's fixed costs
MESHES = ("delaunay", "grid3d", "road", "grid2d", "shuffled-delaunay", "geometric")
NETWORKS = ("rmat", "planted")
OWN = (OURS, FROM_HOST)


@dataclass(frozen=True)
class Size:
    mesh: int  # vertices of the meshes and road-like graphs
    network: int  # of the power-law and planted graphs, which have about eight edges a vertex
    medium: int  # for the costly jobs: 64 eigenvectors, and strong partitions
    parted: int  # of the Delaunay graph that is cut into 64 parts
    file: int  # of the Delaunay graph that is read from a file, and of the meshes in the piece 'large-parts'
    blobs: tuple[tuple[str, int], ...]
    molecules: int
    growth: tuple[int, ...]
    crossover: tuple[int, ...]
    limit: float  # seconds for one call
    warm_seconds: float
    meshes: tuple[str, ...] = MESHES


# fmt: off
SIZES = {
    "tiny": Size(
        mesh=400, network=200, medium=400, parted=400, file=400, blobs=(("blobs3", 600),), molecules=20,
        growth=(100, 1000), crossover=(600,), limit=10, warm_seconds=0.001, meshes=MESHES[:1],
    ),
    "quick": Size(
        mesh=20_000, network=10_000, medium=3000, parted=20_000, file=100_000, blobs=(("blobs32", 5000),),
        molecules=1000, growth=(5000, 50_000), crossover=(1000, 30_000), limit=2, warm_seconds=0.1, meshes=MESHES[:3],
    ),
    "standard": Size(
        mesh=200_000, network=100_000, medium=20_000, parted=200_000, file=2_000_000,
        blobs=(("blobs3", 100_000), ("blobs32", 20_000)), molecules=10_000, growth=(100_000, 1_000_000),
        crossover=(1000, 10_000, 100_000), limit=6, warm_seconds=0.3,
    ),
    "large": Size(
        mesh=10_000_000, network=13_000_000, medium=200_000, parted=1 << 24, file=2_000_000,
        blobs=(("blobs32", 1_000_000),), molecules=10_000, growth=(100_000, 1_000_000),
        crossover=(1000, 3000, 10_000, 30_000, 100_000, 300_000), limit=5, warm_seconds=0.2, meshes=MESHES[:3],
    ),
}
# fmt: on


def graphs(size: Size) -> list[tuple[str, int]]:
    return [(family, size.mesh) for family in size.meshes] + [(family, size.network) for family in NETWORKS]


def kernels(size: Size) -> Iterator[Case]:
    yield Case("copy", "float64", 64 * size.mesh)
    for family, n in graphs(size):
        jobs = ("product", "form") + ("assembly", "sweep", "upload") * (family in ("delaunay", *NETWORKS))
        yield from (Case(job, family, n, limit=size.limit) for job in jobs)


def eigen(size: Size) -> Iterator[Case]:
    # The smallest case is first, so that it takes each library's start-up.
    for family, n in dict.fromkeys([("delaunay", 400), *graphs(size)]):
        yield Case("fiedler", family, n, limit=size.limit)
    for family in size.meshes[: 1 if size is SIZES["large"] else 2]:
        yield Case("eigenpairs", family, size.medium, 64, 2 * size.limit)


def cuts(size: Size) -> Iterator[Case]:
    is_large = size is SIZES["large"]  # where the peers' eigenvectors are out of reach, as the piece 'eigen' shows
    for family, n in (("road", size.mesh), ("rmat", size.network)):
        yield Case("bisect", family, n, limit=size.limit, only=OWN * is_large)
    for n in (size.mesh // 10,) * is_large + (size.parted,):
        yield Case("partition", "delaunay", n, 64, 60, (*OWN, "METIS") * is_large)
    for family in (*size.meshes[1:3], "rmat"):
        for job in ("partition", "fast"):
            yield Case(job, family, min(size.network, 5 * size.medium), 16, 4 * size.limit)
    yield from (Case("strong", family, size.medium, 16, 4 * size.limit) for family in size.meshes[:2])


def large_parts(size: Size) -> Iterator[Case]:
    for family, n in (("delaunay", size.file), ("grid3d", size.file), ("rmat", 3 * size.file // 8)):
        for k in (64, 1024):
            if 4 * k <= n:
                yield Case("partition", family, n, k, 15 * size.limit, (*OWN, "METIS"))


def jet(size: Size) -> Iterator[Case]:
    """At the large size, in millions of vertices: Delaunay 1 and 16.8, the grid 8, roads 2 and R-MAT 4."""
    inputs = [("delaunay", size.mesh // 10, 64), ("delaunay", size.parted, 64), ("delaunay", size.parted, 1024)]
    inputs += [("grid3d", 4 * size.file, 64), ("road", size.file, 64), ("rmat", 2 * size.file, 64)]
    yield from (Case("jet", family, n, k, 60, (OURS, "Jet")) for family, n, k in inputs if 4 * k <= n)


def loads(size: Size) -> Iterator[Case]:
    for family, n in (("delaunay", size.mesh), ("grid3d", size.mesh), ("rmat", size.network)):
        for count in LOAD_COUNTS[: 1 if size is SIZES["tiny"] else None]:
            yield from (Case(f"{count} loads", family, n, k, 4 * size.limit) for k in (8, 64, 256) if 50 * k <= n)


def cluster(size: Size) -> Iterator[Case]:
    only = OWN * (size is SIZES["large"])  # on the CPU, a million exact neighbours take minutes
    for family, n in size.blobs:
        yield Case("neighbors", family, n, 10, 2 * size.limit, only)
        yield Case("points", family, n, 20, 3 * size.limit, only)
    yield Case("cluster", "planted", min(size.network, 5 * size.medium), 8, size.limit, only)
    yield Case("approximate", "blobs128", min(size.mesh, 200_000), 10, 6 * size.limit)
    yield Case("dense", "blobs3", min(size.blobs[0][1], 4000), 20, 2 * size.limit)
    yield from (Case(job, "planted", size.network, limit=2 * size.limit, only=only) for job in COMMUNITY_JOBS)
    yield Case("batch", "molecules", size.molecules, 8, 2 * size.limit)


def files(size: Size) -> Iterator[Case]:
    for n in (size.file // 10, size.file):
        yield from (Case(job, "delaunay", n) for job in ("edge list", "metis file"))
    yield Case("fiedler", "delaunay", size.file, limit=40, only=(OURS,))  # for its peak memory
    yield from (Case("dual graph", family, size.file // 2) for family in ("tetrahedra", "shuffled-tetrahedra"))


def latency(size: Size) -> Iterator[Case]:
    for job, k in (("bisect", 0), ("partition", 4), ("cluster", 4)):
        yield Case(job, "delaunay", SMALL_GRAPH, k, only=(OURS, ON_CPU))
    yield Case("help", "command", 0)
    yield Case("first call", "grid", 0, limit=60)


def growth(size: Size) -> Iterator[Case]:
    for n in size.growth:
        for job, k in (("assembly", 0), ("sweep", 0), ("fiedler", 0), ("bisect", 0), ("partition", 16), ("cluster", 8)):
            yield Case(job, "delaunay", n, k, 60, (OURS,))
        yield Case("neighbors", "blobs3", n, 10, 60, (OURS,))


def crossover(size: Size) -> Iterator[Case]:
    for n in size.crossover:
        for family, job, k in (("delaunay", "bisect", 0), ("delaunay", "partition", 16), ("planted", "fiedler", 0)):
            yield Case(job, family, n, k, only=(FROM_HOST, ON_CPU))
        if n <= size.medium // 2 or n == size.crossover[0]:  # beyond that, the CPU takes seconds
            yield Case("points", "blobs3", n, 20, 30, (FROM_HOST, ON_CPU))


def scale(size: Size) -> Iterator[Case]:
    """1.2 billion edges, which is past 2³¹ entries."""
    yield Case("bisect", "planted64", 37_600_000 if size is SIZES["large"] else size.network, limit=60, only=(OURS,))


def timed_files(size: Size, folder: Path) -> Iterator[str]:
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as saved:
            if size is SIZES["tiny"] or "shape" not in saved or saved["shape"][0] >= LEAST_REAL_SIZE:
                yield path.name


def real_eigen(size: Size, folder: Path) -> Iterator[Case]:
    yield from (Case("fiedler", name, 0, limit=size.limit) for name in timed_files(size, folder))


def real_parts(size: Size, folder: Path) -> Iterator[Case]:
    yield from (Case("partition", name, 0, 16, 2 * size.limit) for name in timed_files(size, folder))
    for path in sorted(folder.glob("*.npz")):
        if (labels := path.with_suffix(".labels.npy")).exists():
            yield Case("cluster", path.name, 0, len(np.unique(np.load(labels))), 1.5 * size.limit)


def real_jet(size: Size, folder: Path) -> Iterator[Case]:
    yield from (Case("jet", name, 0, 64, 60, (OURS, "Jet")) for name in timed_files(size, folder))


def real_communities(size: Size, folder: Path) -> Iterator[Case]:
    for path in sorted(folder.glob("*.npz")):
        degrees = np.diff(sp.load_npz(path).tocsr().indptr)
        if degrees.std() > HUB_VARIATION * degrees.mean():
            yield from (Case(job, path.name, 0, limit=3 * size.limit) for job in COMMUNITY_JOBS)


GENERATED = {
    piece.__name__.replace("_", "-"): piece
    for piece in (latency, kernels, eigen, cuts, large_parts, jet, loads, cluster, files, growth, crossover, scale)
}
REAL = {piece.__name__.replace("_", "-"): piece for piece in (real_eigen, real_parts, real_jet, real_communities)}
PIECES = (*GENERATED, *REAL)


def suited_pieces(size: str, device: str, folder: Path | None) -> list[str]:
    on_gpu = device != "cpu"
    suits = {"crossover": on_gpu, "scale": on_gpu and size in ("tiny", "large")} | dict.fromkeys(REAL, bool(folder))
    suits |= {"jet": on_gpu, "real-jet": on_gpu and bool(folder)}
    return [piece for piece in PIECES if suits.get(piece, True)]


def cases(piece: str, size: str, folder: Path | None) -> list[Case]:
    return list(REAL[piece](SIZES[size], folder) if piece in REAL else GENERATED[piece](SIZES[size]))
