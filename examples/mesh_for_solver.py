"""Split a mesh file among 8 processes, with their halos, and save it for ParaView. Needs gpuspectral[mesh,plot]."""

import meshio
import numpy as np
from scipy.spatial import Delaunay

import gpuspectral as gs

# A plate with two holes, meshed with triangles, stands in for a mesher's file.
x, y = np.meshgrid(np.arange(100.0), np.arange(44.0))
points = np.column_stack([(x + y % 2 / 2).ravel(), 0.87 * y.ravel()])
points += np.random.default_rng(0).uniform(-0.12, 0.12, points.shape)
for centre, radius in (((28, 20), 10), ((70, 15), 7)):
    points = points[np.linalg.norm(points - centre, axis=1) > radius]
triangles = Delaunay(points).simplices
sides = np.linalg.norm(points[triangles] - points[np.roll(triangles, 1, axis=1)], axis=2)
triangles = triangles[sides.max(axis=1) < 1.5]  # Longer sides span a hole.
meshio.write("plate.msh", meshio.Mesh(np.pad(points, [(0, 0), (0, 1)]), {"triangle": triangles}), "gmsh")

# A finite-element solver has its unknowns on the nodes. For finite volumes, take kind="dual" and write cell data.
mesh = meshio.read("plate.msh", "gmsh")
graph = gs.mesh_graph(mesh, kind="nodal")
parts = gs.partition(graph, 8, connected=True)
print(f"{graph.n_vertices} nodes in 8 parts: {parts.cut_weight:.0f} of {graph.n_edges} edges are cut.")

# A process owns its part's nodes, and before each product it receives the values on its halo.
mesh.point_data["part"] = np.full(len(mesh.points), -1)
mesh.point_data["part"][graph.names] = parts.labels
for part in range(8):
    owned, halo = graph.names[parts.labels == part], graph.names[parts.halo(graph, part)]
    print(f"Process {part} owns {len(owned)} nodes, and has {len(halo)} in its halo.")
    roles = np.zeros(len(mesh.points), np.uint8)
    roles[owned], roles[halo] = 1, 2
    mesh.point_data[f"process_{part}"] = roles
meshio.write("plate.vtu", meshio.Mesh(mesh.points, mesh.cells, mesh.point_data))
print("Open plate.vtu in ParaView. Colour it by part, or by process_0, which is 1 on its nodes and 2 on its halo.")

ax = gs.plot.parts(graph, parts.labels, mesh.points[graph.names])
ax.set_title(f"8 parts, {parts.cut_weight:.0f} of {graph.n_edges:,} edges cut")
ax.figure.set_size_inches(8, 3.4)
ax.figure.savefig("mesh_for_solver.png", dpi=120)
