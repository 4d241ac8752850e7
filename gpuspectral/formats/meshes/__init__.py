"""Mesh files: a reader for each format, the graph of a file's mesh, and results as VTU."""

from gpuspectral.formats.meshes.api import MeshFile, is_metis_mesh, read_mesh

__all__ = ["MeshFile", "is_metis_mesh", "read_mesh"]
