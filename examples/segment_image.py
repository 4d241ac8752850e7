"""Segment a noisy image by normalized cuts on the graph of its pixels. Needs gpuspectral[plot]."""

import numpy as np
from matplotlib import pyplot
from scipy.ndimage import median_filter

import gpuspectral as gs

# Two discs and a box on a shaded background.
y, x = np.mgrid[:96, :128]
regions = np.zeros(x.shape, int)
regions[np.hypot(x - 30, y - 30) < 20] = 1
regions[(abs(x - 45) < 30) & (abs(y - 74) < 11)] = 2
regions[np.hypot(x - 96, y - 36) < 25] = 3
image = np.array([0.0, 1.0, 0.8, 0.9])[regions] + x / 400 + np.random.default_rng(0).normal(0, 0.08, x.shape)

# Neighbouring pixels are joined more strongly the more alike they are.
source, target = gs.gallery.grid(*image.shape).adjacency().nonzero()
brightness = median_filter(image, 3).ravel()
weight = np.exp(-(((brightness[source] - brightness[target]) / 0.2) ** 2)) + 1e-4
segments = gs.cluster(gs.Graph.from_edges(source, target, weight), 4).labels.reshape(image.shape)

right = sum(np.bincount(regions[segments == segment]).max() for segment in range(4))
print(f"{right / image.size:.1%} of the pixels are in the right segment.")

figure, axes = pyplot.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
for ax, picture, colours in zip(axes, (image, segments), ("gray", "viridis")):
    ax.imshow(picture, colours)
    ax.set_axis_off()
figure.savefig("segment_image.png", dpi=120)
