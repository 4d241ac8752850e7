"""Inputs with known clusters."""

import numpy as np
from scipy.spatial.distance import pdist

from tests.graphs import from_pairs


def runs(*sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def rings(outer, inner=None, seed=0):
    counts = (inner or outer, outer)
    angles = np.concatenate([np.linspace(0, 2 * np.pi, count, endpoint=False) for count in counts])
    points = (1 + runs(*counts))[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    return points + np.random.default_rng(seed).uniform(-0.005, 0.005, points.shape), runs(*counts)


def blobs(sizes, dimensions=2, apart=40.0, seed=0):
    """Gaussian blobs of unit variance, whose closest centres are ``apart``."""
    rng, truth = np.random.default_rng(seed), runs(*sizes)
    centers = rng.normal(size=(len(sizes), dimensions))
    return rng.normal(size=(len(truth), dimensions)) + centers[truth] * apart / pdist(centers).min(initial=9), truth


def communities(sizes, degree, mixing, seed=0, tail=None):
    """A block model. With ``tail``, expected degrees follow a power law of that exponent."""
    rng, truth = np.random.default_rng(seed), runs(*sizes)
    n = len(truth)
    fame = np.ones(n) if tail is None else np.minimum(1 + rng.pareto(tail, n), 60)
    u, v = rng.choice(n, (2, n * degree // 2), p=fame / fame.sum())
    inside = rng.random(len(u)) > mixing
    for label in range(len(sizes)):
        members, edges = np.flatnonzero(truth == label), np.flatnonzero(inside & (truth[u] == label))
        v[edges] = rng.choice(members, len(edges), p=fame[members] / fame[members].sum())
    return (from_pairs(n, np.c_[u, v][u != v]) > 0).astype(float), truth


def purity(truth, labels):
    return sum(np.bincount(truth[labels == label]).max() for label in np.unique(labels)) / len(truth)


def k_way_score(adjacency, labels, objective):
    masses = adjacency.sum(axis=1) if objective == "normalized_cut" else np.ones(len(labels))
    sides = [labels == label for label in np.unique(labels)]
    return sum(adjacency[side][:, ~side].sum() / masses[side].sum() for side in sides)
