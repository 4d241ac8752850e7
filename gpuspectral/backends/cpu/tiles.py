"""Exact neighbour searches in many dimensions.

Points are grouped into cells, and cells that the triangle inequality rules out are skipped. For the others, a matrix
product finds the pairs that may be close enough, allowing for its rounding. Only those are measured exactly.

A query's *reach* is the squared distance of the farthest neighbour that it has so far. A *tile* is one such product,
between a *group* of close queries and some of the points. A point's *position* is its index after sorting by cell; its
*number* is its index in the caller's array.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuspectral.core.csr import Array
from gpuspectral.core.hashing import random_uniform
from gpuspectral.core.solver_types import bound_product_rounding

CELL = 400  # An average cell has this many points, which is enough for BLAS to run at full speed.
MOST_QUERIES = 512  # A tile has at most this many queries.
TILE_PAIRS = 1 << 18  # A tile has at most this many pairs of a query and a point, so that their products stay in cache.
CACHED_NUMBERS = 1 << 15  # Exact distances are summed over this many coordinates at a time, which stay in cache.
# Each round of a search covers this many times the points seen so far. The round then finds about this many candidates
# for each wanted neighbour, and their exact distances tighten the reach for the next round.
GROWTH = 6
# Each point first searches the cells that hold this share of all points, nearest first. Its reach is then tight, and
# the farther pairs of cells need only one product for both directions.
NEAR_SHARE = 0.1
# For a product that serves both directions, reaches are rounded up to powers of 1 + REACH_STEP / dimensions, so that
# many points have the same reach. The rounding multiplies the volume of a search ball by at most e.
REACH_STEP = 2.0
MANY_CELLS = 16  # With fewer cells than this, sharing products saves less than it costs.
# Products run in float32 if its rounding error is below this share of the reach for most queries. Otherwise too many
# pairs would pass the filter, so the products run in float64.
TOLERABLE_SLACK = 0.02
UNDERFLOW = 1e-30  # This is added to the bound on rounding, for what float32 products lose near zero.

Pairs = tuple[Array, Array, Array]  # two arrays of indices, and the squared distance of each pair


def compute_squared_distances(left: Array, rows: Array, right: Array, columns: Array) -> Array:
    """The squared distance from ``left[rows[i]]`` to ``right[columns[i]]`` for each ``i``, by summing differences."""
    out, width = np.empty(len(rows)), max(CACHED_NUMBERS // left.shape[1], 1)
    for first in range(0, len(rows), width):
        gaps = left.take(rows[first : first + width], axis=0)
        gaps -= right.take(columns[first : first + width], axis=0)
        out[first : first + width] = np.einsum("ij,ij->i", gaps, gaps)
    return out


class Tiles:
    """A search index that sorts the points into the Voronoi cells of a few random ones among them, the ``seeds``.

    ``order`` maps positions to numbers, and cell ``c`` has the positions from ``starts[c]`` to ``starts[c + 1]``. Each
    cell lies in the ball given by ``centers`` and ``radii``. Products use coordinates relative to ``origin``, a median
    of the points, since their rounding error grows with the norms.
    """

    def __init__(self, points: Array) -> None:
        self.original, self.origin = points, np.median(points[:: len(points) // 1000 + 1], axis=0)
        drawn = (random_uniform(np, len(points) // CELL + 1, 0) * len(points)).astype(np.int64)
        self.seeds = points[drawn] - self.origin
        self.order, self.starts = self._sort_into_cells(points)
        self.points, self.sizes = points[self.order], np.diff(self.starts)
        self.centers = np.add.reduceat(self.points - self.origin, self.starts[:-1]) / self.sizes[:, None] + self.origin
        self.cells = np.repeat(np.arange(len(self.sizes)), self.sizes)
        squares = compute_squared_distances(self.points, np.arange(len(points)), self.centers, self.cells)
        self.radii = np.sqrt(np.maximum.reduceat(squares, self.starts[:-1]))
        self._factors: dict[Any, Array] = {}
        self._lifted_centers = np.c_[(*self._center(self.centers, np.float64), np.ones(len(self.sizes)))]

    def find_nearest(self, queries: Array, count: int) -> tuple[Array, Array]:
        """The numbers of each query's ``count`` nearest points, nearest first, and their squared distances.

        If the queries are the indexed points and there are many cells, the search has two phases. Each point first
        searches the cells near its own. Each remaining pair of cells is then compared once, for both directions.
        """
        found, squares = np.empty((len(queries), count), np.int32), np.empty((len(queries), count))
        horizons = self._compute_horizons(count) if queries is self.original and len(self.sizes) >= MANY_CELLS else None
        for cell, members in self._group_queries(queries):
            allowed = np.ones(len(self.sizes), bool) if horizons is None else ~self._are_beyond(cell, horizons)
            found[members], squares[members] = self._search_for_group(queries[members], count, allowed)
        if horizons is not None:
            for rows, columns, offered in self._find_far_neighbors(horizons, squares[:, -1]):
                order = np.argsort(rows, kind="stable")
                takers, starts, places = np.unique(rows[order], return_index=True, return_inverse=True)
                cuts = starts[MOST_QUERIES::MOST_QUERIES]
                for number, (part, local) in enumerate(zip(np.split(order, cuts), np.split(places, cuts))):
                    some = takers[number * MOST_QUERIES : (number + 1) * MOST_QUERIES]
                    pairs = local % MOST_QUERIES, columns[part], offered[part]
                    found[some], squares[some] = _keep_nearest(found[some], squares[some], pairs)
        return self.order.take(found), squares

    def close_pairs(self, limit: float) -> Pairs:
        """Each pair of numbers ``i < j`` whose squared distance is below ``limit``, and that distance."""
        pieces = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))]
        for cell, members in self._group_queries(self.original):
            group, reach = self.original[members], np.full(len(members), limit)
            cells, bounds = self._bound_cells(group, np.arange(len(self.sizes)) >= cell)
            near = self._list_members(cells[(bounds < limit).any(axis=0)])
            for rows, columns, squares in self._find_pairs_within(group, reach, near):
                first, second = members.take(rows), self.order.take(columns)
                kept = (first < second) | (columns >= self.starts[cell + 1])
                pieces.append((np.minimum(first, second)[kept], np.maximum(first, second)[kept], squares[kept]))
        return _concatenate_pairs(pieces)

    def _search_for_group(self, group: Array, count: int, allowed: Array) -> tuple[Array, Array]:
        """The positions and squared distances of each query's ``count`` nearest points in the ``allowed`` cells.

        The first candidates come from the cells nearest to the group. The other cells follow in growing rounds, and a
        cell is skipped if no query's reach extends to it.
        """
        cells, bounds = self._bound_cells(group, allowed)
        ends = np.cumsum(self.sizes[cells])
        done = min(int(np.searchsorted(ends, max(count, CELL))) + 1, len(cells))
        likely, rest = np.split(self._list_members(cells[:done]), [max(count, CELL)])
        found, squares = self._select_nearest(group, count, likely)
        while len(rest) or done < len(cells):
            stop = int(np.searchsorted(ends, GROWTH * (ends[done - 1] - len(rest)))) + 1
            near = cells[done:stop][(bounds[:, done:stop] < squares[:, -1:]).any(axis=0)]
            columns, rest, done = (
                np.concatenate([rest, self._list_members(near)]),
                rest[:0],
                min(max(stop, done), len(cells)),
            )
            for pairs in self._find_pairs_within(group, squares[:, -1].copy(), columns):
                found, squares = _keep_nearest(found, squares, pairs)
        return found, squares

    def _select_nearest(self, group: Array, count: int, likely: Array) -> tuple[Array, Array]:
        """Each query's ``count`` nearest points among the positions ``likely``, and their squared distances.

        The points with the lowest bounds from a matrix product are measured first. Rounding may have misordered the
        bounds, so any other point whose bound is within the resulting reach is measured too.
        """
        scores = self._make_probes(group, np.float64) @ self._lift(np.float64)[likely].T
        places = np.argpartition(scores, count - 1, axis=1)[:, :count]
        found, rows = likely.take(places), np.repeat(np.arange(len(group)), count)
        squares = compute_squared_distances(group, rows, self.points, found.ravel()).reshape(-1, count)
        reach = squares.max(axis=1)
        scores[rows, places.ravel()] = np.inf
        rows, columns = np.divmod(np.flatnonzero(scores < np.where(reach > 0, reach, -np.inf)[:, None]), len(likely))
        return _keep_nearest(
            found,
            squares,
            (rows, likely[columns], compute_squared_distances(group, rows, self.points, likely[columns])),
        )

    def _find_far_neighbors(self, horizons: Array, reach: Array) -> Iterator[Pairs]:
        """Yield batches of closer neighbours from the pairs of cells that lie beyond each other's horizons.

        One product serves the points of both cells. Each pair in a batch has a query's number, the position of a point
        within that query's ``reach``, and their squared distance. ``reach`` is indexed by number, and the caller lowers
        it in place between batches.
        """
        theirs, ratio = reach.take(self.order), 1 + REACH_STEP / self.points.shape[1]
        theirs = ratio ** (np.floor(np.log(theirs + np.finfo(float).tiny) / np.log(ratio)) + 1 + 1e-6) * (theirs > 0)
        by_reach, places = np.argsort(theirs, kind="stable"), np.argsort(self.order)
        widest, homes = np.maximum.reduceat(theirs, self.starts[:-1]), self.cells.take(by_reach)
        pieces, pending = list[Pairs](), 0
        for cell, members in self._group_queries(self.original):
            group, ours, wanted = self.original[members], reach[members], np.zeros(len(horizons), bool)
            cells, bounds = self._bound_cells(
                group, self._are_beyond(cell, horizons) & (np.arange(len(horizons)) > cell)
            )
            wanted[cells] = (bounds < np.maximum(ours[:, None], widest[cells])).any(axis=0)
            near = by_reach[wanted.take(homes)] if wanted.any() else by_reach[:0]
            for rows, columns, squares in self._find_pairs_within(group, ours, near, theirs.take(near)):
                for takers, offers in ((members[rows], columns), (self.order[columns], places[members[rows]])):
                    kept = squares < reach[takers]
                    pieces.append((takers[kept], offers[kept], squares[kept]))
                    pending += int(kept.sum())
            if pending > len(reach):
                yield _concatenate_pairs(pieces)
                pieces, pending = [], 0
        if pending:
            yield _concatenate_pairs(pieces)

    def _find_pairs_within(
        self, group: Array, reach: Array, columns: Array, theirs: Array | None = None
    ) -> Iterator[Pairs]:
        """Yield batches of the pairs of a query and a point whose squared distance is below the query's ``reach``.

        ``columns`` lists the positions of the points to try. Each pair has a row of ``group``, a position and the exact
        squared distance. If ``theirs`` gives each of ``columns`` a reach too, a pair within either reach counts. Equal
        values of ``theirs`` should be adjacent, since each run of them needs a separate product.
        """
        live = np.flatnonzero(reach > 0) if theirs is None else np.arange(len(group))
        if not (len(live) and len(columns)):
            return
        group, reach, theirs = group[live], reach[live], np.zeros(len(columns)) if theirs is None else theirs
        slack = bound_product_rounding(group.shape[1], 2.0**-23) * ((group - self.origin) ** 2).sum(axis=1) + UNDERFLOW
        dtype = np.float32 if (slack < TOLERABLE_SLACK * reach).mean() > 0.5 else np.float64
        probes, lifted = self._make_probes(group, dtype), self._lift(dtype)
        offsets, margin = probes[:, -1].copy(), 1 + bound_product_rounding(group.shape[1], float(np.finfo(dtype).eps))
        runs = [0, *(np.flatnonzero(theirs[1:] != theirs[:-1]) + 1).tolist(), len(columns)]
        width, hits, pending = max(TILE_PAIRS // len(live), 1), [], 0
        for start, end in itertools.pairwise(runs):
            # With the reach subtracted inside the product, a negative result marks a candidate.
            probes[:, -1] = offsets - np.maximum(reach, theirs[start]) * margin
            for first in range(start, end, width):
                last = min(first + width, end)
                hits.append(np.flatnonzero(lifted.take(columns[first:last], axis=0) @ probes.T < 0) + first * len(live))
                pending += len(hits[-1])
                if pending > TILE_PAIRS or last == len(columns):
                    (places, rows), hits, pending = np.divmod(np.concatenate(hits), len(live)), [], 0
                    squares = compute_squared_distances(group, rows, self.points, columns[places])
                    kept = squares < np.maximum(reach[rows], theirs[places])
                    yield live[rows[kept]], columns[places[kept]], squares[kept]

    def _compute_horizons(self, count: int) -> Array:
        """Each cell's *horizon*: the squared distance from its centre within which other cells' centres count as near.

        It is the least distance at which the near cells hold ``NEAR_SHARE`` of all points, and at least ``count``.
        """
        horizons, wanted = np.empty(len(self.sizes)), max(NEAR_SHARE * len(self.points), count)
        for cell in range(len(horizons)):
            gaps = self._measure_center_distances(cell)
            order = np.argsort(gaps)
            horizons[cell] = gaps[order[np.searchsorted(np.cumsum(self.sizes[order]), wanted)]]
        return horizons

    def _are_beyond(self, cell: int, horizons: Array) -> Array:
        """A mask of the cells whose distance from ``cell`` exceeds both their own horizon and that of ``cell``."""
        return self._measure_center_distances(cell) > np.maximum(horizons[cell], horizons)

    def _measure_center_distances(self, cell: int) -> Array:
        """The squared distance from the centre of ``cell`` to every centre. It is exactly symmetric in two cells."""
        return ((self.centers - self.centers[cell]) ** 2).sum(axis=1)

    def _lift(self, dtype: Any) -> Array:
        """The points as rows ``(p, |p|², 1)``, which are cached for each ``dtype``.

        The inner product of such a row with one from ``_make_probes`` is a lower bound on their squared distance.
        """
        if dtype not in self._factors:
            centered, squares = self._center(self.points, dtype)
            self._factors[dtype] = np.c_[centered, squares, np.ones(len(squares))].astype(dtype, copy=False)
        return self._factors[dtype]

    def _make_probes(self, group: Array, dtype: Any) -> Array:
        """The queries as rows ``(-2 q, 1, |q|²)``, to be multiplied with the rows from ``_lift``."""
        centered, squares = self._center(group, dtype)
        offsets = squares - UNDERFLOW * (dtype == np.float32)
        return np.c_[-2 * centered, np.ones(len(group)), offsets].astype(dtype, copy=False)

    def _center(self, points: Array, dtype: Any) -> tuple[Array, Array]:
        """The points relative to ``origin``, and their squared norms less the rounding of a product in ``dtype``."""
        centered, slack = points - self.origin, bound_product_rounding(points.shape[1], float(np.finfo(dtype).eps))
        return centered, np.einsum("ij,ij->i", centered, centered) * (1 - slack)

    def _bound_cells(self, group: Array, allowed: Array) -> tuple[Array, Array]:
        """The ``allowed`` cells, nearest first, and lower bounds on each query's squared distance to each."""
        cells, probes = np.flatnonzero(allowed), self._make_probes(group, np.float64)
        cells = cells[np.argsort(self._lifted_centers[cells] @ probes.sum(axis=0), kind="stable")]
        gaps = np.sqrt(np.maximum(probes @ self._lifted_centers[cells].T, 0)) - self.radii[cells] * (1 + 1e-9)
        return cells, np.maximum(gaps, 0) ** 2

    def _list_members(self, cells: Array) -> Array:
        """The positions of all points in ``cells``, cell by cell."""
        sizes = self.sizes[cells]
        return np.arange(sizes.sum()) + np.repeat(self.starts[cells] - np.cumsum(sizes) + sizes, sizes)

    def _sort_into_cells(self, points: Array) -> tuple[Array, Array]:
        """The permutation that sorts ``points`` by nearest seed, and the offsets in it of the non-empty cells."""
        halves, width = (self.seeds**2).sum(axis=1) / 2, max(TILE_PAIRS // len(self.seeds), 1)
        chunks = (points[first : first + width] - self.origin for first in range(0, len(points), width))
        labels = np.concatenate([(halves - chunk @ self.seeds.T).argmin(axis=1) for chunk in chunks])
        sizes = np.bincount(labels)
        return np.argsort(labels, kind="stable").astype(np.int32), np.r_[0, np.cumsum(sizes[sizes > 0])]

    def _group_queries(self, queries: Array) -> Iterator[tuple[int, Array]]:
        """Yield a cell's index and the numbers of up to ``MOST_QUERIES`` of its queries, until all are covered.

        The index refers to this object's cells only if the queries are the indexed points themselves.
        """
        order, starts = (self.order, self.starts) if queries is self.original else self._sort_into_cells(queries)
        for cell, members in enumerate(np.split(order, starts[1:-1])):
            for part in np.array_split(members, -(-len(members) // MOST_QUERIES)):
                yield cell, part


def _concatenate_pairs(pieces: list[Pairs]) -> Pairs:
    first, second, squares = map(np.concatenate, zip(*pieces))
    return first, second, squares


def _keep_nearest(found: Array, squares: Array, pairs: Pairs) -> tuple[Array, Array]:
    """Merge the candidates in ``pairs`` into each query's row of neighbours, and keep the nearest, in order.

    ``found`` and ``squares`` hold the current neighbours and their squared distances. Each pair names a row of them, a
    candidate and its squared distance.
    """
    (n, count), (rows, columns, offered) = found.shape, pairs
    order, sizes = np.argsort(rows.astype(np.int16), kind="stable"), np.bincount(rows, minlength=n)
    if sizes.max() * n > TILE_PAIRS:  # Rows are padded to one width, so first trim those with very many candidates.
        order = np.lexsort((offered, rows))
        order = order[np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes) < count]
        sizes = np.minimum(sizes, count)
    width = count + sizes.max()
    places = np.arange(len(order)) + np.repeat(np.arange(n) * width + count - np.cumsum(sizes) + sizes, sizes)
    all_found, all_squares = np.zeros((n, width), found.dtype), np.full((n, width), np.inf)
    all_found[:, :count], all_squares[:, :count] = found, squares
    all_found.ravel()[places], all_squares.ravel()[places] = columns.take(order), offered.take(order)
    best = np.argsort(all_squares, axis=1)[:, :count] + np.arange(0, n * width, width)[:, None]
    return all_found.take(best), all_squares.take(best)
