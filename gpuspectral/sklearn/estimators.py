"""The estimators' parameters and methods."""

import inspect
import numbers
import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.metrics.pairwise import KERNEL_PARAMS
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from gpuspectral.backends.devices import CPU
from gpuspectral.clustering.api import cluster
from gpuspectral.core.arrays import is_device_array
from gpuspectral.eigen.spectrum import embed
from gpuspectral.graphs.graph import Graph
from gpuspectral.graphs.matrices import quadratic_form
from gpuspectral.graphs.points import METRICS, as_dense_or_scipy
from gpuspectral.graphs.structure import label_components
from gpuspectral.graphs.validation import check_array, is_tensor
from gpuspectral.options import check_choice, check_integer, check_real
from gpuspectral.results import Progress, ProgressCallback
from gpuspectral.sklearn.affinity import Affinity
from gpuspectral.sklearn.nystrom import compute_fingerprints, extend_values

PRECOMPUTED = ("precomputed", "precomputed_nearest_neighbors")
AFFINITIES = ("nearest_neighbors", *PRECOMPUTED, *KERNEL_PARAMS)
SOLVERS = ("arpack", "lobpcg", "amg")  # scikit-learn's names, accepted so that calls need no change
ASSIGNMENTS = {"kmeans": "kmeans", "cluster_qr": "qr", "discretize": "discretize", "recursive": "recursive"}
DEFAULT_NEIGHBORS = 10
# The Nyström extension divides by 1 - λ. Where |1 - λ| is below this, it does not, since that would magnify noise.
LEAST_DAMPING = 0.1


class _SpectralEstimator(BaseEstimator):
    """The parameters and steps that both estimators share."""

    def _fit_graph(self, X: Any, kernel_options: dict[str, Any] | None) -> Graph:
        """Validate ``X`` and the affinity's parameters, and build the affinity graph.

        If ``kernel_options`` is None, a callable affinity is called once with all samples. Otherwise it is called for
        each pair of samples.
        """
        if not callable(self.affinity):
            check_choice("affinity", self.affinity, AFFINITIES)
        if self.eigen_solver is not None:
            check_choice("eigen_solver", self.eigen_solver, SOLVERS)
        check_choice("metric", self.metric, METRICS if self.affinity == "nearest_neighbors" else ("euclidean",))
        self._check_unused()
        count = check_integer("n_neighbors", DEFAULT_NEIGHBORS if self.n_neighbors is None else self.n_neighbors, 1)
        X = self._check_samples(X, ensure_min_samples=2, copy=self.affinity != "precomputed")
        if self.affinity in PRECOMPUTED and X.shape[0] != X.shape[1]:
            raise ValueError(f"affinity={self.affinity!r} takes a square matrix, not one of shape {X.shape}")
        if not callable(self.affinity):
            gamma = 1 / X.shape[1] if self.gamma is None else check_real("gamma", self.gamma, 0, above=True)
            kernel_options = {**(kernel_options or {}), "gamma": gamma}
        fitted = compute_fingerprints(X) if self.affinity == "precomputed" else X
        self.n_neighbors_ = min(count, X.shape[0] - 1)
        search = (self.n_neighbors_, self.metric, bool(self.exact))
        self._affinity = Affinity(self.affinity, *search, kernel_options, self.device, fitted)
        graph = self._affinity.build_graph(X)
        self.affinity_matrix_ = graph.adjacency()
        return graph

    def _is_given(self, name: str) -> bool:
        """Whether this estimator has such a parameter, and it is not at its default."""
        parameter = inspect.signature(type(self)).parameters.get(name)
        return parameter is not None and getattr(self, name) not in (None, parameter.default)

    def _check_unused(self) -> None:
        """Warn of each given parameter that has no effect.

        An unused ``gamma`` is an error instead, since it shows that the caller expects another affinity.
        """
        kind = "a function" if callable(self.affinity) else repr(self.affinity)
        used = {"kernel_params"} if callable(self.affinity) else set(KERNEL_PARAMS.get(self.affinity, ()))
        used |= {"n_neighbors"} if self.affinity in ("nearest_neighbors", PRECOMPUTED[1]) else set()
        used |= {"exact"} if self.affinity == "nearest_neighbors" else set()
        if self._is_given("gamma") and "gamma" not in used:
            raise ValueError(f"gamma has no effect where affinity is {kind}; pass affinity='rbf', or leave gamma out")
        unused = [name for name in ("n_neighbors", "exact", "degree", "coef0", "kernel_params") if name not in used]
        reasons = dict.fromkeys(unused, f"where affinity is {kind}")
        reasons["eigen_solver"] = "here: gpuspectral chooses its own solver"
        if self.n_jobs != -1:
            reasons["n_jobs"] = "here: gpuspectral uses all cores"
        if getattr(self, "assign_labels", "kmeans") != "kmeans":
            reasons["n_init"] = f"where assign_labels is {self.assign_labels!r}"
        for name in filter(self._is_given, reasons):
            warnings.warn(f"{name} has no effect {reasons[name]}", UserWarning, stacklevel=4)

    def _check_samples(self, X: Any, **options: Any) -> Any:
        X = as_dense_or_scipy(X)
        X = CPU.put(check_array(X, "X")) if is_tensor(X) or is_device_array(X) else X
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, **options)
        if self.affinity in PRECOMPUTED:
            check_non_negative(X, type(self).__name__)
        return X

    def _make_solver_options(self) -> dict[str, Any]:
        """The solver's seed, device and tolerance. As in scikit-learn, an ``eigen_tol`` of 0 means the default."""
        state = 0 if self.random_state is None else self.random_state
        seed = state if isinstance(state, numbers.Integral) else check_random_state(state).randint(2**31 - 1)
        tol = {} if self.eigen_tol in ("auto", 0) else {"tol": check_real("eigen_tol", self.eigen_tol, 0, 1)}
        return {"seed": check_integer("random_state", seed, 0), "device": self.device, **tol}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity in PRECOMPUTED
        tags.input_tags.sparse = True
        return tags


def _make_stage_printer() -> ProgressCallback:
    stages: set[str] = set()

    def print_new_stage(progress: Progress) -> None:
        if progress.stage not in stages:
            stages.add(progress.stage)
            print(f"SpectralClustering: {progress.stage}")

    return print_new_stage


class SpectralClustering(ClusterMixin, _SpectralEstimator):
    """`gpuspectral.cluster` as a scikit-learn estimator.

    Parameters
    ----------
    n_clusters : int or None, default 8
        With None, a clear eigengap sets the number. Without one, the clusters are those of highest modularity.
    n_components : int, optional
        The number of eigenvectors that k-means sees.
    assign_labels : {"kmeans", "cluster_qr", "discretize", "recursive"}
        How the eigenvectors become labels.
    n_init : int, default 10
        The number of runs of k-means.
    regularization : float or "auto"
        As in `gpuspectral.cluster`.
    verbose : bool, default False
        Whether to print the stages.
    affinity : str or callable, default "nearest_neighbors"
        Also ``"precomputed"``, ``"precomputed_nearest_neighbors"``, or a scikit-learn kernel such as ``"rbf"``.
    degree, coef0, kernel_params
        Further parameters of the kernel.
    n_neighbors : int, default 10
        The number of neighbours of each sample, not counting itself.
    metric, exact
        As in `gpuspectral.knn_graph`.
    gamma : float
        The kernel's coefficient. Setting it with an affinity that does not use it is an error.
    random_state : int or RandomState, optional
        None means 0, so results repeat.
    eigen_tol : float or "auto"
        The tolerance, relative to each eigenvalue.
    eigen_solver, n_jobs
        These change nothing, and give a warning, as does any other parameter that has no effect.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. Results are NumPy arrays in any case.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
    n_clusters_ : int
    chosen_by_ : {"given", "eigengap", "modularity"}
    eigenvalues_ : array
    affinity_matrix_ : sparse matrix

    Examples
    --------
    >>> model = SpectralClustering(2, n_neighbors=2).fit([[0], [1], [2], [10], [11], [12]])
    >>> model.labels_.tolist(), model.predict([[9], [3]]).tolist()
    ([0, 0, 0, 1, 1, 1], [1, 0])
    """

    def __init__(
        self,
        n_clusters: int | None = 8,
        *,
        eigen_solver: str | None = None,
        n_components: int | None = None,
        random_state: Any = None,
        n_init: int = 10,
        gamma: float | None = 1.0,
        affinity: Any = "nearest_neighbors",
        n_neighbors: int = DEFAULT_NEIGHBORS,
        eigen_tol: float | str = "auto",
        assign_labels: str = "kmeans",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        metric: str = "euclidean",
        exact: bool = True,
        regularization: float | str = "auto",
        device: str = "auto",
    ) -> None:
        self.n_clusters, self.n_components, self.n_init = n_clusters, n_components, n_init
        self.assign_labels, self.regularization = assign_labels, regularization
        self.affinity, self.n_neighbors, self.metric, self.exact = affinity, n_neighbors, metric, exact
        self.gamma, self.degree, self.coef0, self.kernel_params = gamma, degree, coef0, kernel_params
        self.eigen_solver, self.eigen_tol, self.random_state = eigen_solver, eigen_tol, random_state
        self.n_jobs, self.verbose, self.device = n_jobs, verbose, device

    def fit(self, X: Any, y: Any = None) -> "SpectralClustering":
        """Cluster the samples.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
            With a precomputed affinity, it has a column for each fitted sample.
        y : ignored

        Returns
        -------
        self
        """
        check_choice("assign_labels", self.assign_labels, ASSIGNMENTS)
        options = {"restarts": check_integer("n_init", self.n_init, 1), **self._make_solver_options()}
        shape = {} if callable(self.affinity) else {"degree": self.degree, "coef0": self.coef0}
        graph = self._fit_graph(X, {**(self.kernel_params or {}), **shape})
        for name in ("n_clusters", "n_components"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), 1, graph.n_vertices, "the number of samples")
        if self.n_components not in (None, self.n_clusters) and (self.assign_labels != "kmeans" or not self.n_clusters):
            raise ValueError("n_components can differ from n_clusters only with assign_labels='kmeans' and n_clusters")
        if self.assign_labels == "recursive" and self.regularization not in ("auto", 0):
            raise ValueError("regularization does not apply to assign_labels='recursive'")
        options |= {"dimensions": self.n_components, "regularization": self.regularization}
        progress = _make_stage_printer() if self.verbose else None
        found = cluster(graph, self.n_clusters, method=ASSIGNMENTS[self.assign_labels], progress=progress, **options)
        self.chosen_by_ = found.chosen_by
        self.labels_, self.n_clusters_, self.eigenvalues_ = found.labels, found.k, found.eigenvalues
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Give each new sample the cluster that it has most affinity to. A fitted sample keeps its own.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
            With a precomputed affinity, it has a column for each fitted sample.

        Returns
        -------
        array of shape (n_samples,)
            A sample with no affinity to any cluster gets -1.
        """
        check_is_fitted(self, "labels_")
        n = len(self.labels_)
        members = sp.csr_array((np.ones(n), self.labels_, np.arange(n + 1)), shape=(n, self.n_clusters_))
        votes, same = extend_values(self._affinity, self._check_samples(X, reset=False), members)
        chosen = np.where(votes.any(axis=1), votes.argmax(axis=1), -1)
        return np.where(same >= 0, self.labels_[same], chosen).astype(self.labels_.dtype)


class SpectralEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _SpectralEstimator):
    """`gpuspectral.embed` as a scikit-learn estimator.

    Parameters
    ----------
    n_components : int, default 2
        The number of coordinates.
    affinity : str or callable, default "nearest_neighbors"
        Also ``"precomputed"``, ``"precomputed_nearest_neighbors"``, or a scikit-learn kernel such as ``"rbf"``.
        A callable takes all the samples and returns their matrix, and so cannot ``transform`` new ones.
    n_neighbors : int, default 10
        The number of neighbours of each sample, not counting itself.
    metric, exact
        As in `gpuspectral.knn_graph`.
    gamma : float
        The kernel's coefficient. Setting it with an affinity that does not use it is an error.
    random_state : int or RandomState, optional
        None means 0, so results repeat.
    eigen_tol : float or "auto"
        The tolerance, relative to each eigenvalue.
    eigen_solver, n_jobs
        These change nothing, and give a warning, as does any other parameter that has no effect.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to compute. Results are NumPy arrays in any case.

    Attributes
    ----------
    embedding_ : array of shape (n_samples, n_components)
    eigenvalues_ : array of shape (n_components,)
    affinity_matrix_ : sparse matrix
    n_neighbors_ : int

    Examples
    --------
    >>> model = SpectralEmbedding(1, n_neighbors=2).fit([[0], [1], [2], [3], [4], [5]])
    >>> np.sign(model.transform([[0.5], [4.5]])).tolist()
    [[1.0], [-1.0]]
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        affinity: Any = "nearest_neighbors",
        gamma: float | None = None,
        random_state: Any = None,
        eigen_solver: str | None = None,
        eigen_tol: float | str = "auto",
        n_neighbors: int | None = None,
        n_jobs: int | None = None,
        metric: str = "euclidean",
        exact: bool = True,
        device: str = "auto",
    ) -> None:
        self.n_components, self.affinity, self.gamma = n_components, affinity, gamma
        self.n_neighbors, self.metric, self.exact = n_neighbors, metric, exact
        self.eigen_solver, self.eigen_tol, self.random_state = eigen_solver, eigen_tol, random_state
        self.n_jobs, self.device = n_jobs, device

    def fit(self, X: Any, y: Any = None) -> "SpectralEmbedding":
        """Embed the samples.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
            With a precomputed affinity, it has a column for each fitted sample.
        y : ignored

        Returns
        -------
        self
        """
        options, graph = self._make_solver_options(), self._fit_graph(X, None)
        count = check_integer("n_components", self.n_components, 1, graph.n_vertices - 1, "one less than the samples")
        if (pieces := label_components(graph.csr)[1]) > 1:
            advice = "the first coordinates only tell them apart; raise n_neighbors or lower gamma to join them"
            warnings.warn(f"the graph has {pieces} components, and {advice}", UserWarning, stacklevel=2)
        self.embedding_, self._n_features_out = np.ascontiguousarray(embed(graph, count, **options)), count
        self.eigenvalues_ = quadratic_form(graph, self.embedding_, device=self.device)
        if graph.first_copies is not None:
            self.embedding_ = self.embedding_[graph.first_copies]
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Embed the samples, and return their coordinates.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
            With a precomputed affinity, it has a column for each fitted sample.
        y : ignored

        Returns
        -------
        array of shape (n_samples, n_components)
        """
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Embed new samples by the Nyström extension: their neighbours' mean coordinates, divided by ``1 - λ``.

        A fitted sample keeps its own coordinates.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
            With a precomputed affinity, it has a column for each fitted sample.

        Returns
        -------
        array of shape (n_samples, n_components)
        """
        check_is_fitted(self, "embedding_")
        means, same = extend_values(self._affinity, self._check_samples(X, reset=False), self.embedding_)
        damping = np.where(abs(1 - self.eigenvalues_) < LEAST_DAMPING, 1.0, 1 - self.eigenvalues_)
        return np.where(same[:, None] >= 0, self.embedding_[same], means / damping)
