"""A cut around given vertices, from their personalised PageRank.

Andersen, Chung and Lang, "Local graph partitioning using PageRank vectors", FOCS 2006.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuspectral.core.arrays import all_of, count_of
from gpuspectral.core.csr import Array, Csr, backend_of
from gpuspectral.cuts.objectives import compute_cut_ratios
from gpuspectral.cuts.sweep import Cut
from gpuspectral.errors import GraphError
from gpuspectral.graphs.conversion import run_on_graph
from gpuspectral.graphs.graph import Graph, check_splittable
from gpuspectral.graphs.groups import sum_groups
from gpuspectral.graphs.structure import keep_entries, label_components, take_rows
from gpuspectral.options import check_integer

# The walk returns to the seeds at each step with this chance. A higher one would not fill a group that has a long
# diameter, and a lower one would take longer to solve for.
TELEPORT = 0.002
# Conjugate gradients solve for the PageRank vector to this tolerance, which they check after every so many steps, in at
# most so many steps.
TOLERANCE, STEPS_PER_READ, MAX_STEPS = 1e-6, 8, 400
REGION_FACTOR = 8  # The walk is kept to a region with this many times as many vertices as the set may have.
FIRST_SIZE = 1000  # Without ``max_size``, sets of up to this size are tried first, and then ever larger ones.
# Without ``max_size``, the sweep ends at a dip: a conductance below DIP_CONDUCTANCE, after which it rises by a factor
# of DIP_RISE. A rise by SHARP_RISE settles it. A smaller one may be chance, and counts only if the dip lasts.
DIP_CONDUCTANCE, DIP_RISE, SHARP_RISE = 0.5, 1.2, 6
# A dip lasts if no clearly better set follows within DIP_REACH times its size, plus DIP_MARGIN vertices.
DIP_REACH, DIP_MARGIN = 5, 100
MAX_LAYERS = 300  # The region stops growing after this many rounds, since the walk would hardly get further.
MAX_ROUNDS = 10  # Refinement makes at most this many rounds of moves.


def local_cut(
    graph: Any, seeds: Any, *, max_size: int | None = None, by_name: bool = False, device: str = "auto"
) -> Cut:
    """Find a set of low conductance that holds the ``seeds``.

    The vertices are swept in the order of their personalised PageRank over their degree. Then vertices join and leave
    the best set while that lowers its conductance.

    Parameters
    ----------
    graph : graph
        Anything that ``as_graph`` takes.
    seeds : int, list of int, or boolean mask
        The vertices to start from.
    max_size : int, optional
        The most vertices in the set, which is then the best that the sweep finds. Without it, the set is at the first
        clear local minimum of the conductance. Where there is none, as on a mesh, it grows to half of the volume.
    by_name : bool
        Whether ``seeds`` holds the vertices' names, and not their numbers.
    device : str
        As in every other function.

    Returns
    -------
    Cut
        ``mask`` holds every seed. ``profile`` scores the sets that were swept, which begin with the seeds.

    Raises
    ------
    GraphError
        If there is no seed, if all vertices are seeds, or if the seeds or all other vertices have no edge.

    Examples
    --------
    >>> triangles = Graph.from_edges([0, 1, 2, 3, 4, 5, 2], [1, 2, 0, 4, 5, 3, 3])
    >>> local_cut(triangles, [4]).mask
    array([False, False, False,  True,  True,  True])
    """
    limit = None if max_size is None else check_integer("max_size", max_size, 1)

    def compute(graph: Graph) -> Cut:
        check_splittable(graph)
        xp = graph.csr.backend.xp
        chosen = xp.flatnonzero(graph.vertex_mask([seeds] if np.isscalar(seeds) else seeds, "seeds", by_name))
        _check_seeds(graph.csr, chosen, limit)
        size = limit or FIRST_SIZE
        while True:
            region = _Region.around(graph.csr, chosen, max(size, len(chosen)))
            order, profile = region.sweep(region.solve_pagerank())
            count = None if limit else _find_first_dip(profile, len(chosen), len(profile) < size)
            if limit or count or len(profile) < size:
                break
            size *= REGION_FACTOR
        inside = xp.zeros(len(order), bool)
        inside[order[: count or len(chosen) + int(profile[len(chosen) - 1 :].argmin())]] = True
        inside = region.refine(inside)
        mask = xp.zeros(graph.n_vertices, bool)
        mask[region.vertices] = inside
        return Cut(mask, *region.measure(inside), "conductance", profile, graph.device)

    return run_on_graph(graph, device, compute)


def _find_first_dip(profile: Array, n_seeds: int, is_last: bool) -> int | None:
    """The size of the first set whose conductance is a clear local minimum, if there is one.

    ``is_last`` says that no larger set will be tried.
    Yang and Leskovec, "Defining and evaluating network communities based on ground-truth", ICDM 2012.
    """
    scores = backend_of(profile).to_host(profile)[n_seeds - 1 :]
    records = np.flatnonzero(scores < np.append(np.inf, np.minimum.accumulate(scores)[:-1]))
    peaks = np.maximum.reduceat(scores, records)  # the highest score before the next record
    for index, peak in zip(records, peaks):
        score, size = scores[index], n_seeds + int(index)
        if score < DIP_CONDUCTANCE and peak > DIP_RISE * score:
            end = index + DIP_REACH * size + DIP_MARGIN
            lasts = (is_last or end < len(scores)) and DIP_RISE * scores[index:end].min() > score
            if lasts or peak > SHARP_RISE * score:
                return size
    return None


def _check_seeds(adjacency: Csr, seeds: Array, max_size: int | None) -> None:
    if not len(seeds):
        raise GraphError("seeds must name at least one vertex")
    if max_size is not None and len(seeds) > max_size:
        raise ValueError(f"max_size is {max_size:,}, which is less than the {len(seeds):,} seeds")
    entries = int(adjacency.row_lengths.take(seeds).astype(np.int64).sum())
    if not entries:
        raise GraphError("the seeds have no edge, so no set around them has a conductance")
    if entries == adjacency.n_entries:
        raise GraphError("the seeds hold every vertex that has an edge, so there is nothing to cut them from")


@dataclass(frozen=True)
class _Region:
    """The vertices that the walk may visit, and the graph among them."""

    vertices: Array  # ascending
    adjacency: Csr
    outside: Array  # each vertex's weight to vertices beyond the region
    degrees: Array  # in the whole graph
    is_seed: Array
    total_volume: float  # of the whole graph
    max_size: int

    @staticmethod
    def around(whole: Csr, seeds: Array, max_size: int) -> "_Region":
        """The region for sets of up to ``max_size`` vertices. In a small graph it is the seeds' whole components."""
        xp, n = whole.backend.xp, whole.n_rows
        if REGION_FACTOR * max_size >= n:
            labels, count = label_components(whole)
            has_seed = xp.zeros(count, bool)
            has_seed[labels.take(seeds)] = True
            vertices = xp.flatnonzero(has_seed.take(labels))
        else:
            vertices = _grow(whole, seeds, REGION_FACTOR * max_size)
        numbers = xp.full(n, -1, np.int32)
        numbers[vertices] = xp.arange(len(vertices), dtype=np.int32)
        rows = take_rows(whole, vertices)
        columns = numbers.take(rows.neighbors)
        weights = rows.weights_at(xp.arange(rows.n_entries))
        outside = whole.backend.row_sums(rows.with_weights(weights * (columns < 0)))
        adjacency = keep_entries(Csr(rows.offsets, columns, rows.weights), columns >= 0)
        is_seed = xp.zeros(len(vertices), bool)
        is_seed[numbers.take(seeds)] = True
        degrees, volume = whole.degrees.take(vertices), float(whole.degrees.sum())
        return _Region(vertices, adjacency, outside, degrees, is_seed, volume, max_size)

    def solve_pagerank(self) -> Array:
        """Solve ``(D - (1 - TELEPORT) A) x = D s`` for the seeds' indicator ``s``, by conjugate gradients."""
        backend, xp = self.adjacency.backend, self.adjacency.backend.xp
        scale = (self.degrees > 0) / xp.sqrt(self.degrees + (self.degrees == 0))
        residual = (self.is_seed * self.degrees * scale)[None]
        residual /= abs(residual).max()
        solution, direction, square = xp.zeros_like(residual), residual.copy(), backend.row_dots(residual, residual)
        for step in range(1, MAX_STEPS + 1):
            image = direction - (1 - TELEPORT) * scale * backend.product(self.adjacency, scale * direction)
            length = square / (backend.row_dots(direction, image) + np.finfo(float).tiny)
            solution += length * direction
            residual -= length * image
            previous, square = square, backend.row_dots(residual, residual)
            direction = residual + square / (previous + np.finfo(float).tiny) * direction
            if step % STEPS_PER_READ == 0 and math.sqrt(float(square[0])) < TOLERANCE:
                break
        return solution[0] * scale

    def sweep(self, ranks: Array) -> tuple[Array, Array]:
        """Order the vertices, seeds first and then by falling PageRank in ``ranks``, and score each allowed prefix.

        Returns the order and the conductances. Beyond the seeds, a prefix may have at most ``max_size`` vertices and
        half of the graph's volume.
        """
        backend, xp = self.adjacency.backend, self.adjacency.backend.xp
        order = backend.sort_order(xp.where(self.is_seed, -np.inf, -ranks))
        changes = backend.cut_changes(self.adjacency, order) + self.outside.take(order)
        cuts = xp.maximum(backend.prefix_sums(changes), 0)[: self.max_size]
        volumes, first = backend.prefix_sums(self.degrees.take(order))[: self.max_size], count_of(self.is_seed) - 1
        count = max(count_of(volumes <= self.total_volume / 2), first + 1)
        lighter = xp.minimum(volumes, self.total_volume - volumes)[:count]
        profile = xp.where(lighter > 0, cuts[:count] / (lighter + (lighter <= 0)), np.inf)
        return order, profile

    def refine(self, inside: Array) -> Array:
        """Lower the conductance of the set ``inside``, by letting vertices leave it and join it in turn.

        If several vertices would each lower the conductance by leaving, or each by joining, they also do so together.
        So each turn moves all of them at once.
        """
        backend, xp, score = self.adjacency.backend, self.adjacency.backend.xp, self.measure(inside)[1]
        for _ in range(MAX_ROUNDS):
            start = inside
            for is_joining in (False, True):
                links = backend.product(self.adjacency, inside.astype(np.float64)[None])[0]
                # A vertex with a negative cost lowers the conductance by being in the set.
                costs = (1 - score) * self.degrees - 2 * links
                if is_joining:
                    order = backend.sort_order(xp.where(inside, np.inf, costs))[: self.max_size - count_of(inside)]
                    room = self.total_volume / 2 - (self.degrees * inside).sum()
                    fits = backend.prefix_sums(self.degrees.take(order)) <= room if len(order) else True
                    trial = inside.copy()
                    trial[order] |= (costs.take(order) < 0) & fits
                else:
                    trial = inside & (self.is_seed | (costs <= 0))
                if (trial_score := self.measure(trial)[1]) < score:
                    inside, score = trial, trial_score
            if all_of(inside == start):
                break
        return inside

    def measure(self, inside: Array) -> tuple[float, float]:
        """The weight of the cut around ``inside``, and its conductance."""
        backend = self.adjacency.backend
        leaving = backend.external_weights(self.adjacency, inside.astype(np.int32)) + self.outside
        cut, volume = backend.to_host(backend.xp.stack([(leaving * inside).sum(), (self.degrees * inside).sum()]))
        return float(cut), float(compute_cut_ratios(cut, max(min(volume, self.total_volume - volume), cut)))


def _grow(whole: Csr, seeds: Array, size: int) -> Array:
    """Grow a region of up to ``size`` vertices from the seeds, and return it in ascending order.

    Each round at most doubles the region, with the vertices that have the largest share of their degree inside it.
    """
    backend, xp = whole.backend, whole.backend.xp
    is_member, links, newest, layers = xp.zeros(whole.n_rows, bool), xp.zeros(whole.n_rows), seeds, [seeds]
    frontier, count = xp.empty(0, np.int32), len(seeds)
    while count < size and len(layers) <= MAX_LAYERS:
        is_member[newest] = True
        rows = take_rows(whole, newest)
        if rows.n_entries:
            touched, places = xp.unique(rows.neighbors, return_inverse=True)
            links[touched] += sum_groups(places.astype(np.int32), len(touched), rows.weights_at(xp.arange(len(places))))
            frontier = xp.unique(xp.concatenate([frontier, touched]))
        frontier = frontier[~is_member.take(frontier)]
        if not len(frontier):
            break
        best = backend.sort_order(-links.take(frontier) / whole.degrees.take(frontier))
        newest = frontier.take(best[: min(count, size - count)]).astype(np.int64)
        layers.append(newest)
        count += len(newest)
    return xp.sort(xp.concatenate(layers))
