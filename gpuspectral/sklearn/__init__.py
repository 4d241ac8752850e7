"""``SpectralClustering`` and ``SpectralEmbedding``, as scikit-learn estimators that also take new points."""

try:
    from gpuspectral.sklearn.estimators import SpectralClustering, SpectralEmbedding
except ImportError as error:
    raise ImportError(
        "gpuspectral.sklearn needs scikit-learn 1.6 or later: pip install 'gpuspectral[sklearn]'"
    ) from error

__all__ = ["SpectralClustering", "SpectralEmbedding"]
