"""``eigenpairs``, ``fiedler`` and ``embed``."""

from dataclasses import dataclass
from typing import Any

from gpuspectral.backends.costs import EIGENVECTORS
from gpuspectral.core.csr import Array
from gpuspectral.eigen.problem import make_problem
from gpuspectral.eigen.solve import Spectrum, fix_signs, make_request, solve
from gpuspectral.graphs.collective import collective
from gpuspectral.graphs.conversion import run_on_graph
from gpuspectral.graphs.graph import Graph, check_splittable
from gpuspectral.options import check_integer
from gpuspectral.results import ProgressCallback, Result


@dataclass(frozen=True, repr=False)
class Eigenpairs(Result):
    """The smallest eigenvalues of a Laplacian, and their eigenvectors.

    Attributes
    ----------
    values : array of shape (k,)
        They ascend.
    vectors : array of shape (n, k)
        The columns are orthonormal.
    residuals : array of shape (k,)
        ``‖L v - λ v‖`` for each pair.
    iterations : int
    method : str
        The solver that ran.
    device : str

    Examples
    --------
    >>> import gpuspectral as gs
    >>> pairs = gs.eigenpairs(gs.gallery.path(3), 2)
    >>> pairs.values.round(6).tolist(), pairs.vectors.shape
    ([0.0, 1.0], (3, 2))
    """

    values: Array
    vectors: Array
    residuals: Array
    iterations: int
    method: str
    device: str


@dataclass(frozen=True, repr=False)
class Fiedler(Result):
    """The second smallest eigenvalue of a Laplacian, and its eigenvector.

    Attributes
    ----------
    value : float
        The algebraic connectivity.
    vector : array of shape (n,)
        It has unit length.
    residual : float
        ``‖L v - λ v‖``.
    iterations : int
    method : str
        The solver that ran.
    device : str

    Examples
    --------
    >>> import gpuspectral as gs
    >>> pair = gs.fiedler(gs.gallery.path(2))
    >>> round(pair.value, 6), pair.vector.round(3).tolist()
    (2.0, [0.707, -0.707])
    """

    value: float
    vector: Array
    residual: float
    iterations: int
    method: str
    device: str


@collective(EIGENVECTORS)
def eigenpairs(
    graph: Any,
    k: int,
    *,
    normalized: bool = False,
    method: str = "auto",
    tol: float = 1e-4,
    max_iter: int | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: ProgressCallback = None,
) -> Eigenpairs:
    """Find the smallest eigenpairs of the Laplacian, repeats included. Each component gives one exact zero.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    k : int
        The number of pairs, from 1 to the number of vertices.
    normalized : bool, default False
        Whether to take ``I - D^-½ A D^-½`` in place of ``D - A``.
    method : {"auto", "multilevel", "lanczos", "lobpcg", "power", "dense"}
        ``"auto"`` is dense for a small graph, and otherwise multilevel. ``"lanczos"`` and ``"lobpcg"`` are SciPy's or
        CuPy's solvers.
    tol : float, default 1e-4
        Each pair meets ``‖L v - λ v‖ <= tol * λ``, or is exact to rounding.
    max_iter : int, optional
        The most iterations. By default each method has its own limit.
    seed : int, default 0
        The same seed and device give the same bits.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. The result lives where the input lives.
    progress : callable, optional
        Receives a `Progress` record at each stage.

    Returns
    -------
    Eigenpairs

    Raises
    ------
    ConvergenceError
        If the tolerance is missed. Its ``result`` has the best that was reached.

    Examples
    --------
    >>> eigenpairs(Graph.from_edges([0, 1], [1, 2]), 3).values.round(12)
    array([0., 1., 3.])
    """
    request = make_request(method, tol, max_iter, seed, progress)

    def compute(graph: Graph) -> Eigenpairs:
        count = check_integer("k", k, 1, graph.csr.all_rows, "the number of vertices")
        upload = graph.csr.backend.to_device

        def record(found: Spectrum) -> Eigenpairs:
            values, residuals = upload(found.values), upload(found.residuals)
            return Eigenpairs(values, found.vectors.T, residuals, found.iterations, found.method, graph.device)

        return record(solve(make_problem(graph.csr, normalized=normalized), count, method, request, record))

    return run_on_graph(graph, device, compute, EIGENVECTORS.scale_to(k), progress)


@collective(EIGENVECTORS)
def fiedler(
    graph: Any,
    *,
    normalized: bool = False,
    method: str = "auto",
    tol: float = 1e-4,
    max_iter: int | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: ProgressCallback = None,
) -> Fiedler:
    """Find the Laplacian's second smallest eigenvalue, and its eigenvector.

    On a disconnected graph the value is 0, and the vector's sign sets the first vertex's component apart.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    normalized : bool, default False
        Whether to take ``I - D^-½ A D^-½`` in place of ``D - A``.
    method, tol, max_iter, seed, device, progress
        As in `eigenpairs`.

    Returns
    -------
    Fiedler

    Raises
    ------
    ConvergenceError
        If the tolerance is missed. Its ``result`` has the best that was reached.

    Examples
    --------
    >>> found = fiedler(Graph.from_edges([0, 1, 2], [1, 2, 3]))
    >>> round(found.value, 4), found.vector.round(2)
    (0.5858, array([ 0.65,  0.27, -0.27, -0.65]))
    """
    request = make_request(method, tol, max_iter, seed, progress)

    def compute(graph: Graph) -> Fiedler:
        check_splittable(graph)

        def record(found: Spectrum) -> Fiedler:
            value, residual = float(found.values[1]), float(found.residuals[1])
            return Fiedler(value, found.vectors[1].copy(), residual, found.iterations, found.method, graph.device)

        return record(solve(make_problem(graph.csr, normalized=normalized), 2, method, request, record))

    return run_on_graph(graph, device, compute, EIGENVECTORS, progress)


@collective(EIGENVECTORS)
def embed(
    graph: Any,
    dimensions: int,
    *,
    normalized: bool = True,
    method: str = "auto",
    tol: float = 1e-4,
    max_iter: int | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: ProgressCallback = None,
) -> Array:
    """Give each vertex coordinates: the lowest eigenvectors after the constant one.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
    dimensions : int
        The number of coordinates, which must be below the number of vertices.
    normalized : bool, default True
        If true, each column solves ``L x = λ D x`` and ``xᵀ D x = 1``, where an isolated vertex's degree counts as 1.
        Otherwise it solves ``L x = λ x`` and has unit length.
    method, tol, max_iter, seed, device, progress
        As in `eigenpairs`.

    Returns
    -------
    array of shape (n, dimensions)

    Raises
    ------
    ConvergenceError
        If the tolerance is missed. Its ``result`` has the best that was reached.

    Examples
    --------
    >>> embed(Graph.from_edges([0, 1, 2], [1, 2, 3]), 1).round(2).T
    array([[ 0.58,  0.29, -0.29, -0.58]])
    """
    request = make_request(method, tol, max_iter, seed, progress)

    def compute(graph: Graph) -> Array:
        check_splittable(graph)
        count = check_integer(
            "dimensions", dimensions, 1, graph.csr.all_rows - 1, "one less than the number of vertices"
        )
        problem = make_problem(graph.csr, normalized=normalized)
        xp, degrees = problem.backend.xp, graph.csr.degrees

        def coordinates(found: Spectrum) -> Array:
            vectors = found.vectors[1:]
            return fix_signs(
                vectors / xp.sqrt(xp.where(degrees > 0, degrees, 1.0)) if normalized else vectors, problem.ranks
            ).T

        return coordinates(solve(problem, count + 1, method, request, coordinates))

    return run_on_graph(graph, device, compute, EIGENVECTORS.scale_to(dimensions), progress)
