"""Approximate neighbours from an inverted file (IVF): each point searches only the k-means cells nearest to it.

The number of cells to search depends on the data, so it is measured on a sample whose true neighbours are known. A
*lifted* point is the float32 row ``(p, |p|²)``, so that one matrix product ranks points by distance.
"""

import math

import numpy as np

from gpuspectral.backends.cpu.assembly import membership
from gpuspectral.backends.cpu.matrices import as_scipy
from gpuspectral.backends.cpu.tiles import compute_squared_distances
from gpuspectral.core.csr import Array
from gpuspectral.core.hashing import random_uniform
from gpuspectral.core.threads import make_even_spans, map_in_parallel

SAMPLE = 200  # The true neighbours of this many points are found, which measures the recall to about 1%.
# Enough cells are searched to reach the first recall on that sample. A result below the second is discarded.
AIMED_RECALL, LEAST_RECALL = 0.95, 0.92
MOST_CELL_SHARE = 0.3  # If each point must search more than this share of the cells, the exact search is as fast.
TRAINING_POINTS, TRAINING_ROUNDS = 40, 5  # k-means is trained on this many points per cell, for this many rounds.
TILE_PAIRS = 1 << 18  # One matrix product covers about this many pairs, so that its result stays in cache.


def search_approximately(points: Array, count: int) -> tuple[Array, Array] | None:
    """Each point's ``count`` nearest points, as ``nearest_points`` returns them, but with a few missed.

    Returns None if the search would be no faster than an exact one, or if its recall on the sample is too low.
    """
    n, origin = len(points), points.mean(axis=0)
    lifted = np.empty((n, points.shape[1] + 1), np.float32)
    np.subtract(points, origin, out=lifted[:, :-1])
    lifted[:, -1] = np.einsum("ij,ij->i", lifted[:, :-1], lifted[:, :-1])
    centers = _train(lifted, math.isqrt(n))
    cells, sample = _find_nearest_cells(lifted, centers, 1)[0], _draw(n, SAMPLE, 1)
    truth = _search_by_brute_force(points, origin, sample, count)
    ranks = (_make_probes(lifted[sample]) @ centers.T).argsort(axis=1).argsort(axis=1)
    n_probes = 1 + int(np.quantile(np.take_along_axis(ranks, cells[truth], axis=1), AIMED_RECALL, method="higher"))
    if n_probes > MOST_CELL_SHARE * len(centers):
        return None
    found, scores = _search(lifted, cells, _find_nearest_cells(lifted, centers, n_probes), len(centers), count)
    for span in np.array_split(short := np.flatnonzero(np.isinf(scores).any(axis=1)), len(short) // SAMPLE + 1):
        found[span] = _search_by_brute_force(points, origin, span, count)  # Their cells held too few points.
    squares = np.concatenate(
        map_in_parallel(
            lambda span: compute_squared_distances(
                points, np.arange(*span).repeat(count), points, found[slice(*span)].ravel()
            ),
            make_even_spans(n, n // SAMPLE**2 + 1),
        )
    ).reshape(n, count)
    reach = (
        compute_squared_distances(points, sample.repeat(count), points, truth.ravel()).reshape(-1, count).max(axis=1)
    )
    if (squares[sample] <= reach[:, None]).mean() < LEAST_RECALL:  # Float32 could not tell the points apart.
        return None
    order = squares.argsort(axis=1)
    return np.take_along_axis(found, order, axis=1), np.take_along_axis(squares, order, axis=1)


def _make_probes(lifted: Array) -> Array:
    """Rows whose products with lifted points are the squared distances, less a constant for each row."""
    probes = -2 * lifted
    probes[:, -1] = 1
    return probes


def _draw(n: int, count: int, seed: int) -> Array:
    """``count`` random indices below ``n``, drawn with replacement."""
    return (random_uniform(np, count, seed) * n).astype(np.int64)


def _train(lifted: Array, n_cells: int) -> Array:
    """The lifted centres of ``n_cells`` cells, from a few rounds of Lloyd's algorithm on a sample."""
    sample = lifted[_draw(len(lifted), TRAINING_POINTS * n_cells, 0)]
    centers = sample[:n_cells].copy()
    for _ in range(TRAINING_ROUNDS):
        members = membership(_find_nearest_cells(sample, centers, 1)[0], n_cells)
        used = members.row_lengths > 0
        centers[used] = (as_scipy(members, np.float32) @ sample)[used] / members.row_lengths[used, None]
        centers[:, -1] = (centers[:, :-1] ** 2).sum(axis=1)
    return centers


def _find_nearest_cells(lifted: Array, centers: Array, count: int) -> Array:
    """A ``(count, n)`` array whose first row has each point's nearest cell, the second its next nearest, and so on."""
    cells, doubled = np.empty((count, len(lifted)), np.int32), -2 * centers[:, :-1].T

    def rank_span(span: tuple[int, int]) -> None:
        scores = lifted[slice(*span), :-1] @ doubled
        scores += centers[:, -1]
        for row in cells[:, slice(*span)]:
            row[:] = scores.argmin(axis=1)
            scores[np.arange(len(row)), row] = np.inf

    map_in_parallel(rank_span, make_even_spans(len(lifted), len(lifted) * len(centers) // TILE_PAIRS + 1))
    return cells


def _search_by_brute_force(points: Array, origin: Array, queries: Array, count: int) -> Array:
    """The ``count`` nearest points, in any order, to each point whose index is in ``queries``. It runs in float64."""
    probes = -2 * (points[queries] - origin)

    def search_span(span: tuple[int, int]) -> tuple[Array, Array]:
        tile = points[slice(*span)] - origin
        return _select_least(probes @ tile.T + np.einsum("ij,ij->i", tile, tile), np.arange(*span), count)

    spans = make_even_spans(len(points), len(points) * len(queries) // max(TILE_PAIRS, SAMPLE * count) + 1)
    found, scores = (np.concatenate(parts, axis=1) for parts in zip(*map_in_parallel(search_span, spans)))
    return _select_least(scores, found, count)[0]


def _search(lifted: Array, cells: Array, visits: Array, n_cells: int, count: int) -> tuple[Array, Array]:
    """Each point's ``count`` nearest points in the cells that it visits, and their scores, in any order.

    ``cells`` has each point's own cell. Each row of ``visits`` is one round, and names a cell for every point. A score
    is the squared distance less a constant for each query, and is infinite where too few points were found.
    """
    found, best = np.zeros((len(lifted), count), np.int32), np.full((len(lifted), count), np.inf, np.float32)
    homes = membership(cells, n_cells)
    members, by_cell = (np.split(array, homes.offsets[1:-1]) for array in (homes.neighbors, lifted[homes.neighbors]))

    def visit(task: tuple[int, Array]) -> None:
        cell, rows = task
        scores = _make_probes(lifted[rows]) @ by_cell[cell].T
        is_hopeful = scores.min(axis=1, initial=np.inf) < best[rows].max(axis=1)
        rows, (offers, offered) = rows[is_hopeful], _select_least(scores[is_hopeful], members[cell], count)
        found[rows], best[rows] = _select_least(
            np.hstack([best[rows], offered]), np.hstack([found[rows], offers]), count
        )

    for targets in visits:
        visitors, tasks = membership(targets, n_cells), []
        for cell, rows in enumerate(np.split(visitors.neighbors, visitors.offsets[1:-1])):
            tasks += [(cell, part) for part in np.array_split(rows, len(rows) * len(members[cell]) // TILE_PAIRS + 1)]
        map_in_parallel(visit, tasks)
    return found, best


def _select_least(scores: Array, items: Array, count: int) -> tuple[Array, Array]:
    """The ``count`` items of least score in each row, in any order, and those scores.

    ``items`` has the shape of ``scores``, or is one row that serves for all.
    """
    items = np.broadcast_to(items, scores.shape)
    if scores.shape[1] <= count:
        return items, scores
    rows, places = np.arange(len(scores))[:, None], scores.argpartition(count - 1, axis=1)[:, :count]
    return items[rows, places], scores[rows, places]
