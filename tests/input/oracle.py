"""The graph that the input rules describe, worked out densely and without the library."""

import numpy as np

N = 7
# Unsorted, with repeats, both directions, a loop, zeros and an isolated last vertex. 100 + 100 + 90 overflows a byte.
ROWS = np.array([3, 0, 1, 0, 2, 0, 4, 2, 5, 4, 1, 3])
COLUMNS = np.array([2, 1, 0, 1, 2, 1, 5, 3, 0, 1, 4, 0])
VALUES = np.array([5, 100, 7, 100, 9, 90, 0, 3, 2, 0, 6, 1])


def one_way(rows=ROWS, columns=COLUMNS, values=VALUES, n=N):
    matrix = np.zeros((n, n))
    for row, column, value in zip(rows, columns, values):
        matrix[row, column] += float(value)
    return matrix


def expected(matrix, symmetrize="max", weighted=True):
    matrix = np.array(matrix, float)
    np.fill_diagonal(matrix, 0)
    both = {"max": np.maximum(matrix, matrix.T), "sum": matrix + matrix.T, "mean": (matrix + matrix.T) / 2}[symmetrize]
    return both if weighted else (both != 0).astype(float)


def host(value):
    return value.get() if hasattr(value, "get") else value


def assert_graph(graph, matrix):
    adjacency = host(graph.adjacency())
    np.testing.assert_array_equal(adjacency.toarray(), matrix)
    assert adjacency.has_canonical_format
    assert (graph.n_vertices, 2 * graph.n_edges) == (len(matrix), np.count_nonzero(matrix))
    np.testing.assert_allclose(host(graph.degrees), matrix.sum(axis=1), rtol=1e-14)
