"""`cupyx.scipy.sparse.linalg` and `cupyx.scipy.spatial`. SciPy does the work, so iteration counts are not CuPy's."""

import warnings

import numpy as np
import scipy.sparse.linalg
import scipy.spatial

from .arrays import apply, ndarray, record_read, unwrap, wrap

LOBPCG_READS_PER_ITERATION = 8


class LinearOperator:
    """Made from functions, or subclassed with `_matvec` or `_matmat`."""

    ndim = 2

    def __init__(self, *args, **kwargs):
        if type(self) is LinearOperator:
            self._from_functions(*args, **kwargs)
        else:
            self._describe(*args, **kwargs)

    def _describe(self, dtype, shape):
        self.dtype = None if dtype is None else np.dtype(dtype)
        self.shape = tuple(shape)

    def _from_functions(self, shape, matvec, rmatvec=None, matmat=None, dtype=None, rmatmat=None):
        self._describe(dtype, shape)
        self._matvec = matvec
        if matmat is not None:
            self._matmat = matmat
        if dtype is None:
            self.dtype = self.matvec(wrap(np.zeros(shape[1]))).dtype

    def _matvec(self, x):
        return self._matmat(x.reshape(-1, 1))

    def _matmat(self, X):
        return apply("hstack", np.hstack, ([self.matvec(column.reshape(-1, 1)) for column in X.T],))

    def matvec(self, x):
        if type(x) is not ndarray or x.shape not in ((self.shape[1],), (self.shape[1], 1)):
            raise ValueError("expected a device vector of matching size")
        return self._matvec(x).reshape(self.shape[0], *x.shape[1:])

    def matmat(self, X):
        if type(X) is not ndarray or X.ndim != 2 or len(X) != self.shape[1]:
            raise ValueError("expected a device matrix of matching size")
        return self._matmat(X)

    def dot(self, x):
        return self.matvec(x) if x.ndim == 1 or x.shape[1] == 1 else self.matmat(x)

    __call__ = __matmul__ = __mul__ = dot


def aslinearoperator(A):
    if isinstance(A, LinearOperator):
        return A
    return LinearOperator(A.shape, A.__matmul__, matmat=A.__matmul__, dtype=A.dtype)


def _on_host(operator, shape, dtype):
    """`operator` for SciPy. The operator itself sees only device arrays."""
    if operator is None:
        return None
    multiply = operator if callable(operator) else operator.__matmul__

    def product(x):
        result = multiply(wrap(np.array(x, dtype)))
        if type(result) is not ndarray:
            raise TypeError(f"the operator returned {type(result)}, not a device array")
        return result._values.copy()

    return scipy.sparse.linalg.LinearOperator(shape, product, matmat=product, dtype=dtype)


def eigsh(a, k=6, *, which="LM", v0=None, ncv=None, maxiter=None, tol=0, return_eigenvectors=True):
    """As in CuPy 14.3: `tol` is relative, `v0` is kept, a breakdown raises, and failing to converge is silent."""
    n = a.shape[0]
    if which not in ("LM", "LA", "SA"):
        raise ValueError(f"which must be 'LM', 'LA' or 'SA' (actual: {which})")
    if a.dtype.char not in "fdFD":
        raise TypeError(f"unsupported dtype (actual: {a.dtype})")
    if not 0 < k < n:
        raise ValueError(f"k must be greater than 0 and smaller than n (actual: {k})")
    start = np.random.default_rng(0).random(n).astype(a.dtype) if v0 is None else unwrap(v0, []).copy()
    operator = _on_host(a, a.shape, a.dtype)
    options = {"which": which, "v0": start, "ncv": ncv and min(max(ncv, k + 2), n)}
    try:
        values, vectors = scipy.sparse.linalg.eigsh(operator, k, maxiter=maxiter, tol=tol, **options)
    except scipy.sparse.linalg.ArpackNoConvergence:
        values, vectors = scipy.sparse.linalg.eigsh(operator, k, tol=1e6, **options)
    except scipy.sparse.linalg.ArpackError as error:
        raise RuntimeError("eigsh: Lanczos restart failed") from error
    record_read("eigsh")
    return wrap((values, vectors) if return_eigenvectors else values)


def lobpcg(
    A,
    X,
    B=None,
    M=None,
    Y=None,
    tol=None,
    maxiter=None,
    largest=True,
    verbosityLevel=0,
    retLambdaHistory=False,
    retResidualNormsHistory=False,
):
    """Twenty iterations by default, and silent when they are not enough."""
    n, k = X.shape
    if Y is not None and n - Y.shape[1] < 5 * k:
        raise NotImplementedError("The dense eigensolver does not support constraints.")
    start, constraints = unwrap((X, Y), [])
    A, B, M = (_on_host(operator, (n, n), X.dtype) for operator in (A, B, M))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        values, vectors, *histories = scipy.sparse.linalg.lobpcg(
            A,
            start.copy(),
            B,
            M,
            constraints,
            tol=tol if tol and tol > 0 else 3e-8 * n,
            maxiter=20 if maxiter is None else maxiter,
            largest=largest,
            retLambdaHistory=True,
            retResidualNormsHistory=True,
        )
    value_history, residual_history = histories or ([values], [np.zeros(k)])
    record_read("lobpcg", times=LOBPCG_READS_PER_ITERATION * len(value_history))
    extras = [value_history] * retLambdaHistory + [residual_history] * retResidualNormsHistory
    return wrap((values, vectors, *extras))


class KDTree:
    """Only `query` is modelled."""

    def __init__(self, data, leafsize=10, compact_nodes=True, copy_data=False, balanced_tree=True, boxsize=None):
        self.data = data
        self.n, self.m = data.shape
        self._tree = scipy.spatial.KDTree(unwrap(data, []), copy_data=True, boxsize=boxsize)

    def query(self, x, k=1, eps=0.0, p=2.0, distance_upper_bound=np.inf):
        return apply("KDTree.query", self._tree.query, (x, k, eps, p, distance_upper_bound))
