"""Cluster three concentric rings, which k-means on the coordinates cannot separate. Needs gpuspectral[plot]."""

import numpy as np

import gpuspectral as gs

rng = np.random.default_rng(0)
ring = np.repeat([0, 1, 2], [500, 1000, 1500])
angle, radius = rng.uniform(0, 2 * np.pi, len(ring)), rng.normal(1 + ring, 0.08)
points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])

graph = gs.knn_graph(points, n_neighbors=15)
labels = gs.cluster(graph, 3).labels

for number in range(3):
    members = labels[ring == number]
    print(f"Ring {number}: {np.bincount(members).max()} of {len(members)} points are in one cluster.")
print(f"Cluster sizes: {sorted(np.bincount(labels).tolist())}")

gs.plot.parts(graph, labels, points).figure.savefig("concentric_rings.png", dpi=150)
