"""Graphs with known answers, and measures computed without the library."""

import itertools

import numpy as np
import scipy.sparse as sp


def from_pairs(n, pairs, weights=None):
    u, v = np.array(pairs, int).reshape(-1, 2).T
    half = sp.coo_array((np.ones(len(u)) if weights is None else np.array(weights, float), (u, v)), shape=(n, n))
    return (half + half.T).tocsr()


def line(n):
    return sp.diags_array([np.ones(n - 1)] * 2, offsets=[1, -1], shape=(n, n), format="csr")


def ring(n):
    return line(n) + from_pairs(n, [(0, n - 1)])


def complete(n):
    return from_pairs(n, list(itertools.combinations(range(n), 2)))


def hub(n):
    return from_pairs(n, np.c_[np.zeros(n - 1), np.arange(1, n)])


def no_edges(n):
    return sp.csr_array((n, n))


def beside(*parts):
    return sp.block_diag([sp.csr_array(part) for part in parts], format="csr")


def times(a, b):
    """The Cartesian product, whose eigenvalues are all sums of the factors'."""
    return (sp.kron(a, sp.eye_array(b.shape[0])) + sp.kron(sp.eye_array(a.shape[0]), b)).tocsr()


def lattice(rows, columns):
    return times(line(rows), line(columns))


def linked_cliques(count, size, link=1.0):
    links = [(i * size, i * size + size + 1) for i in range(count - 1)]
    return beside(*[complete(size)] * count) + from_pairs(count * size, links, [link] * len(links))


def reweighted(adjacency, draw):
    upper = sp.triu(adjacency, 1, format="coo")
    return from_pairs(adjacency.shape[0], np.c_[upper.row, upper.col], draw(upper.nnz))


def tangle(n, degree, seed=0, hubs=(), weighted=False, isolated=0):
    """A random graph, with a hub of each given degree, and isolated vertices spread through the numbering."""
    rng = np.random.default_rng(seed)
    live = np.sort(rng.permutation(n)[isolated:])
    pairs = [rng.choice(live, (n * degree // 2, 2))]
    pairs += [np.c_[np.full(size, rng.choice(live)), rng.choice(live, size, replace=False)] for size in hubs]
    pairs = np.concatenate(pairs)
    pattern = from_pairs(n, pairs[pairs[:, 0] != pairs[:, 1]])
    return reweighted(pattern, (lambda count: rng.uniform(0.1, 3, count)) if weighted else np.ones)


def line_values(n):
    return (2 * np.sin(np.pi * np.arange(n) / (2 * n))) ** 2


def ring_values(n):
    return np.sort((2 * np.sin(np.pi * np.arange(n) / n)) ** 2)


def all_sums(a, b):
    return np.sort((a[:, None] + b).ravel())


def dense_laplacian(adjacency, normalized=False):
    weights = adjacency.toarray()
    degrees = weights.sum(axis=1)
    scale = np.where(degrees > 0, degrees, 1) ** -0.5 if normalized else np.ones(len(degrees))
    return (np.diag(degrees) - weights) * scale * scale[:, None]


def cut_of(adjacency, labels):
    upper = sp.triu(adjacency, 1, format="coo")
    return upper.data[labels[upper.row] != labels[upper.col]].sum()


def score_of(adjacency, mask, objective, sizes=None):
    masses = np.ones(len(mask)) if sizes is None else np.asarray(sizes, float)
    if objective in ("conductance", "normalized_cut"):
        masses = adjacency.sum(axis=1)
    cut, sides = cut_of(adjacency, mask), (masses[mask].sum(), masses[~mask].sum())
    if min(sides) == 0:
        return np.inf
    return cut / min(sides) if objective in ("conductance", "expansion") else cut / sides[0] + cut / sides[1]


def best_score(adjacency, objective, sizes=None):
    """By trying every cut."""
    n = adjacency.shape[0]
    masks = (np.arange(1, 2 ** (n - 1))[:, None] >> np.arange(n) & 1).astype(bool)
    return min(score_of(adjacency, mask, objective, sizes) for mask in masks)


def same_groups(a, b):
    pairs = len(np.unique(np.c_[a, b], axis=0))
    return pairs == len(np.unique(a)) == len(np.unique(b))
