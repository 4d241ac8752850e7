"""`cupyx.scipy.sparse`: matrices that hold device arrays and compute with SciPy."""

import operator

import numpy as np
import scipy.sparse

from .arrays import ndarray, record_operation, record_read, unwrap, wrap
from .functions import asarray

VALUE_TYPES = "?fdFD"


def issparse(x):
    return isinstance(x, spmatrix)


def _from_scipy(matrix):
    """A device matrix for a result that real CuPy would have computed on the device."""
    result = object.__new__(FORMATS[matrix.format])
    result._take(matrix, lambda values: wrap(values.copy()))
    return result


class spmatrix:
    """What the three formats share. Indices are always int32."""

    format: str
    _index_names: tuple[str, str]
    __array_ufunc__ = None
    ndim = 2

    def __init__(self, arg1, shape=None, dtype=None, copy=False):
        if scipy.sparse.issparse(arg1):
            self._take(arg1.asformat(self.format), asarray)
        elif issparse(arg1):
            vars(self).update(vars(arg1.asformat(self.format, copy)))
        elif isinstance(arg1, tuple) and len(arg1) == 3 and self.format != "coo":
            self._share(*arg1, shape, copy)
        elif isinstance(arg1, tuple) and isinstance(arg1[1], (tuple, list)) and self.format == "coo":
            self._share(arg1[0], *arg1[1], shape, copy)
        else:
            operands = []
            matrix = getattr(scipy.sparse, f"{self.format}_matrix")(unwrap(arg1, operands), shape=shape)
            record_operation(f"{self.format}_matrix", operands)
            vars(self).update(vars(_from_scipy(matrix)))
        if dtype is not None:
            self.data = self.data.astype(dtype, copy=False)
        if self.dtype.char not in VALUE_TYPES:
            raise ValueError("Only bool, float32, float64, complex64 and complex128 are supported")

    def _take(self, matrix, to_device):
        self.shape = matrix.shape
        self.data = to_device(matrix.data)
        for name in self._index_names:
            setattr(self, name, to_device(getattr(matrix, name).astype(np.int32, copy=False)))

    def _share(self, data, first, second, shape, copy):
        if not all(type(part) is ndarray and part.ndim == 1 for part in (data, first, second)):
            raise ValueError("the data and indices should be 1-D device arrays")
        if len(data) != len(first):
            raise ValueError("the data and indices should have the same size")
        self.data = data.copy() if copy else data
        for name, indices in zip(self._index_names, (first, second), strict=True):
            setattr(self, name, indices.astype(np.int32, copy=copy))
        self.shape = shape
        if shape is None:
            record_read("sparse shape")
        self.shape = self._as_scipy().shape

    def _parts(self):
        return [self.data, *(getattr(self, name) for name in self._index_names)]

    def _as_scipy(self):
        data, first, second = (part._values for part in self._parts())
        parts = (data, (first, second)) if self.format == "coo" else (data, first, second)
        return getattr(scipy.sparse, f"{self.format}_matrix")(parts, shape=self.shape)

    def _compute(self, name, function, *others):
        operands = self._parts()
        others = [other._as_scipy() if issparse(other) else unwrap(other, operands) for other in others]
        record_operation(f"sparse {name}", operands)
        result = function(self._as_scipy(), *others)
        return _from_scipy(result) if scipy.sparse.issparse(result) else wrap(np.asarray(result))

    @property
    def dtype(self):
        return self.data.dtype

    @property
    def nnz(self):
        return self.data.size

    @property
    def has_canonical_format(self):
        record_read("has_canonical_format", 1)
        return self._as_scipy().has_canonical_format

    @property
    def T(self):
        return self.transpose()

    def transpose(self, axes=None, copy=False):
        if self.format == "coo":
            return coo_matrix((self.data, (self.col, self.row)), shape=self.shape[::-1], copy=copy)
        other = csc_matrix if self.format == "csr" else csr_matrix
        return other(tuple(self._parts()), shape=self.shape[::-1], copy=copy)

    def get(self, stream=None):
        for part in self._parts():
            record_read("get", part.nbytes, of=[part], stream=stream)
        return self._as_scipy().copy()

    def copy(self):
        return self._compute("copy", lambda matrix: matrix)

    def astype(self, dtype):
        return type(self)(self, dtype=dtype, copy=True)

    def asformat(self, format, copy=False):
        if format in (None, self.format):
            return self.copy() if copy else self
        if self.format == "coo":
            record_read("sum_duplicates")
        return self._compute(f"to{format}", lambda matrix: matrix.asformat(format))

    def tocsr(self, copy=False):
        return self.asformat("csr", copy)

    def tocsc(self, copy=False):
        return self.asformat("csc", copy)

    def tocoo(self, copy=False):
        return self.asformat("coo", copy)

    def toarray(self, order=None):
        return self._compute("toarray", lambda matrix: matrix.toarray(order))

    def diagonal(self, k=0):
        return self._compute("diagonal", lambda matrix: matrix.diagonal(k))

    def sum(self, axis=None):
        return self._compute("sum", lambda matrix: matrix.sum(axis))

    def _rewrite(self, name):
        record_read(name)
        record_operation(f"sparse {name}", self._parts())
        matrix = self._as_scipy().copy()
        getattr(matrix, name)()
        self._take(matrix, wrap)

    def sum_duplicates(self):
        self._rewrite("sum_duplicates")

    def eliminate_zeros(self):
        self._rewrite("eliminate_zeros")

    def __matmul__(self, other):
        if not (type(other) is ndarray or issparse(other)):
            raise TypeError(f"a sparse matrix multiplies device arrays, not {type(other)}")
        if self.format != "coo" and not self._as_scipy().has_canonical_format:
            self._as_scipy().sort_indices()  # As in CuPy, this reorders the arrays that the matrix was made from.
            self.sum_duplicates()
        product = self._compute("product", operator.matmul, other)
        return wrap(np.asfortranarray(product._values)) if type(product) is ndarray else product

    dot = __matmul__

    def __rmatmul__(self, other):
        return (self.T @ other.T).T

    def __mul__(self, other):
        return self._compute("scale", operator.mul, other) if np.isscalar(other) else self @ other

    def __rmul__(self, other):
        return self * other if np.isscalar(other) else other @ self

    def __neg__(self):
        return self * -1

    def __add__(self, other):
        return self._compute("add", operator.add, other)

    def __sub__(self, other):
        return self._compute("subtract", operator.sub, other)


class csr_matrix(spmatrix):
    format = "csr"
    _index_names = ("indices", "indptr")


class csc_matrix(spmatrix):
    format = "csc"
    _index_names = ("indices", "indptr")


class coo_matrix(spmatrix):
    format = "coo"
    _index_names = ("row", "col")


FORMATS = {"csr": csr_matrix, "csc": csc_matrix, "coo": coo_matrix}
