"""Train a graph neural network on shards with equal numbers of vertices, of edges and of training vertices.

This needs torch and torch_geometric, but neither pyg-lib nor torch-sparse.
"""

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

import gpuspectral as gs
from gpuspectral.pyg import ClusterData, ClusterLoader

VERTICES, SHARDS, EPOCHS = 4000, 8, 5
torch.manual_seed(0)

# The task is to tell the upper half of a square from the lower, by noisy positions. Most labels are on the left.
points = torch.from_numpy(gs.gallery.points(VERTICES)).float()
data = Data(
    x=points - 0.5 + 0.3 * torch.randn(VERTICES, 2),
    y=(points[:, 1] > 0.5).long(),
    edge_index=torch.from_numpy(np.stack(gs.gallery.geometric(VERTICES).adjacency().nonzero())).long(),
    train_mask=torch.rand(VERTICES) < torch.where(points[:, 0] < 0.3, 0.6, 0.05),
)

# A vertex has three loads: itself for memory, its edges for message passing, and its label for the loss.
loads = np.column_stack([np.ones(VERTICES), gs.as_graph(data).degrees, data.train_mask.numpy()])
parts = gs.partition(gs.as_graph(data, vertex_weights=loads), SHARDS)
shards = ClusterData(data, SHARDS, labels=parts.labels, log=False)

for title, clusters in (("vertices alone", ClusterData(data, SHARDS, log=False)), ("three loads", shards)):
    training = [int(shard.train_mask.sum()) for shard in clusters]
    kept = sum(shard.num_edges for shard in clusters) / data.num_edges
    print(f"Balanced on {title}: {min(training)} to {max(training)} training vertices; {kept:.0%} of the edges kept.")

model = GraphSAGE(2, 16, num_layers=2, out_channels=2)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(EPOCHS):
    for batch in ClusterLoader(shards, batch_size=2, shuffle=True):
        optimizer.zero_grad()
        scores = model(batch.x, batch.edge_index)
        torch.nn.functional.cross_entropy(scores[batch.train_mask], batch.y[batch.train_mask]).backward()
        optimizer.step()

is_right = model(data.x, data.edge_index).argmax(dim=1) == data.y
accuracy = float(is_right[~data.train_mask].float().mean())
print(f"The network is right on {accuracy:.0%} of the other vertices.")
