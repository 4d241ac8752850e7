"""What NetworkX shows about the backend. Every ``import networkx`` loads this module, so it imports nothing."""

SPECTRAL = ("algebraic_connectivity", "fiedler_vector", "spectral_bisection", "spectral_ordering")
MATRICES = ("laplacian_matrix", "normalized_laplacian_matrix")
CUT_MEASURES = ("conductance", "cut_size", "edge_expansion", "normalized_cut_size", "volume")


def backend_info() -> dict[str, object]:
    device = {"additional_parameters": {"device : str": "'auto' (the default), 'cpu', 'cuda' or 'cuda:N'."}}
    solver = {"additional_docs": "Uses gpuspectral's own solver, whatever `method` and `seed` are.", **device}
    return {
        "backend_name": "gpuspectral",
        "project": "gpuspectral",
        "package": "gpuspectral",
        "short_summary": "Spectral partitioning on NVIDIA GPUs, with a NumPy/SciPy fallback.",
        "functions": dict.fromkeys(SPECTRAL, solver) | dict.fromkeys(MATRICES, device) | {n: {} for n in CUT_MEASURES},
    }
