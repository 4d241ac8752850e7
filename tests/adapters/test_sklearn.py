"""The estimators, against scikit-learn's own checks and answers."""

import importlib
import sys

import numpy as np
import pytest
import scipy.sparse as sp

pytest.importorskip("sklearn")
from sklearn import cluster, datasets, manifold, metrics, neighbors
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpuspectral.sklearn import SpectralClustering, SpectralEmbedding
from tests.clustering.cases import blobs
from tests.graphs import same_groups

pytestmark = pytest.mark.filterwarnings("ignore:the graph has .* components", "ignore:Graph is not fully connected")
DATA = {
    "moons": lambda: datasets.make_moons(600, noise=0.07, random_state=0),
    "circles": lambda: datasets.make_circles(600, noise=0.05, factor=0.5, random_state=0),
    "digits": lambda: datasets.load_digits(return_X_y=True),
}


@parametrize_with_checks([SpectralClustering(), SpectralEmbedding(), SpectralEmbedding(affinity="precomputed")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(SpectralClustering, cluster.SpectralClustering), (SpectralEmbedding, manifold.SpectralEmbedding)],
)
def test_takes_all_of_scikit_learns_parameters(ours, theirs):
    assert set(theirs().get_params()) <= set(ours().get_params())


@pytest.mark.parametrize("name", DATA)
def test_at_least_as_good_as_scikit_learn(name):
    X, y = DATA[name]()
    peer = cluster.SpectralClustering(y.max() + 1, affinity="nearest_neighbors", random_state=0)
    ours, theirs = (
        metrics.adjusted_mutual_info_score(y, model.fit_predict(X)) for model in (SpectralClustering(y.max() + 1), peer)
    )
    assert ours >= theirs - 1e-12


@pytest.mark.parametrize(
    "options", [{}, {"assign_labels": "cluster_qr"}, {"assign_labels": "discretize"}, {"affinity": "rbf", "gamma": 30}]
)
def test_predict_in_a_pipeline(device, options):
    X, y = DATA["moons"]()
    model = make_pipeline(StandardScaler(), SpectralClustering(2, device=device, **options))
    labels = model.fit_predict(X[:500])
    assert same_groups(np.r_[labels, model.predict(X[500:])], y)
    np.testing.assert_array_equal(model.predict(X[:500]), labels)
    assert model.predict([[1e4, 0]])[0] in (0, 1)


def test_precomputed_and_callable_affinities():
    X, y = datasets.make_blobs(90, centers=[[0, 0], [6, 0], [0, 6]], cluster_std=0.6, random_state=0)
    old, new = X[:70], X[70:]
    graph = neighbors.KNeighborsTransformer(n_neighbors=12).fit(old)
    for affinity, fitted, asked in [
        ("precomputed", metrics.pairwise.rbf_kernel(old), metrics.pairwise.rbf_kernel(new, old)),
        ("precomputed_nearest_neighbors", graph.transform(old), graph.transform(new)),
        ("precomputed_nearest_neighbors", metrics.pairwise_distances(old), metrics.pairwise_distances(new, old)),
        ("laplacian", old, new),
        (lambda a, b: np.exp(-((a - b) ** 2).sum()), old, new),
    ]:
        model = SpectralClustering(3, affinity=affinity).fit(fitted)
        assert same_groups(np.r_[model.labels_, model.predict(asked)], y)


@pytest.mark.parametrize("options", [{}, {"mode": "distance"}, {"include_self": True}], ids=str)
def test_scikit_learns_neighbour_graphs(options):
    X, y = blobs([40] * 3, apart=12)
    model = SpectralClustering(3, affinity="precomputed_nearest_neighbors")
    assert same_groups(model.fit_predict(neighbors.kneighbors_graph(X, 10, **options)), y)
    with pytest.raises(ValueError, match=r"n_neighbors is 10, but row 0 of X lists only [45]"):
        model.fit(neighbors.kneighbors_graph(X, 5, **options))


@pytest.mark.parametrize(
    "options", [{}, {"metric": "cosine"}, {"affinity": "rbf", "gamma": 0.1}, {"affinity": "cosine"}]
)
@pytest.mark.parametrize("padding", [0, 400])
def test_sparse_samples(options, padding):
    y = np.arange(120) % 3
    X = sp.hstack(
        [sp.csr_array(9 * np.eye(3)[y] + np.random.default_rng(0).random((120, 3))), sp.csr_array((120, padding))]
    )
    model = SpectralClustering(3, **options).fit(X.tocsr()[:90])
    assert same_groups(np.r_[model.labels_, model.predict(X.tocsr()[90:105]), model.predict(X.toarray()[105:])], y)


def test_tensors():
    torch, (X, y) = pytest.importorskip("torch"), blobs([30] * 2, apart=12)
    tensor = torch.tensor(X)
    for given in (tensor.clone().requires_grad_(), tensor.bfloat16(), tensor.to_sparse()):
        assert same_groups(SpectralClustering(2).fit_predict(given), y)


@pytest.mark.parametrize("dimensions", [30, 80])
def test_small_gaussian_affinities_are_kept(device, dimensions):
    X, y = blobs([40] * 3, dimensions)
    assert same_groups(SpectralClustering(3, affinity="rbf", device=device).fit_predict(X), y)


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 5, "affinity": "rbf"},
        {"exact": False, "affinity": "rbf"},
        {"degree": 2},
        {"coef0": 2, "affinity": "rbf"},
        {"kernel_params": {"scale": 1}},
        {"eigen_solver": "amg"},
        {"n_jobs": 1},
        {"n_init": 3, "assign_labels": "cluster_qr"},
    ],
    ids=str,
)
def test_no_parameter_is_ignored_in_silence(options):
    with pytest.warns(UserWarning, match=f"{next(iter(options))} has no effect") as caught:
        SpectralClustering(2, **options).fit(np.random.default_rng(0).random((20, 2)))
    assert caught[0].filename == __file__


def test_verbose_prints_the_stages(capsys):
    SpectralClustering(2, verbose=True).fit(np.random.default_rng(0).random((40, 2)))
    assert "SpectralClustering: clustering\n" in capsys.readouterr().out


def test_a_sample_without_affinities_gets_no_cluster():
    model = SpectralClustering(None, affinity="precomputed").fit(np.kron(np.eye(2), np.ones((4, 4))))
    assert (model.n_clusters_, model.predict(np.zeros((1, 8))).tolist()) == (2, [-1])


@pytest.mark.parametrize("affinity", ["rbf", lambda X: metrics.pairwise.rbf_kernel(X)])
def test_embedding_is_scikit_learns(affinity):
    X = np.random.default_rng(0).random((80, 3)) * [4, 2, 1]
    ours, theirs = (
        kind(3, affinity=affinity).fit_transform(X) for kind in (SpectralEmbedding, manifold.SpectralEmbedding)
    )
    np.testing.assert_allclose(abs(ours), abs(theirs), atol=1e-8)


def test_transform_continues_the_embedding(device):
    angles = np.random.default_rng(0).permutation(np.linspace(0, 5, 400))
    X = np.c_[np.cos(angles), np.sin(angles)]
    model = SpectralEmbedding(1, device=device).fit(X[:300])
    assert abs(np.corrcoef(model.transform(X[300:])[:, 0], np.cos(angles[300:] * np.pi / 5))[0, 1]) > 0.99
    np.testing.assert_array_equal(model.transform(X[:300]), model.embedding_)
    assert model.get_feature_names_out().tolist() == ["spectralembedding0"]


def test_transform_solves_the_eigenvector_equation():
    affinities = metrics.pairwise.rbf_kernel(np.linspace(0, 9, 40)[:, None]) - np.eye(40)
    model = SpectralEmbedding(affinity="precomputed").fit(affinities)
    np.testing.assert_allclose(model.transform(3 * affinities), model.embedding_, atol=1e-9)


def test_embedding_feeds_a_classifier():
    X, y = DATA["circles"]()
    model = make_pipeline(SpectralEmbedding(), StandardScaler(), LogisticRegression())
    with pytest.warns(UserWarning, match="2 components"):
        assert model.fit(X[:500], y[:500]).score(X[500:], y[500:]) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"n_clusters": 21},
        {"affinity": "near"},
        {"affinity": "precomputed"},
        {"assign_labels": "nearest"},
        {"n_components": 3, "assign_labels": "cluster_qr"},
        {"regularization": 1, "assign_labels": "recursive"},
        {"gamma": 20},
        {"gamma": 1e9, "affinity": "rbf"},
        {"eigen_solver": "qr"},
        {"eigen_tol": "tight"},
        {"n_neighbors": 0},
        {"n_init": 0},
        {"gamma": -1},
        {"random_state": -1},
    ],
    ids=str,
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SpectralClustering(**options).fit(np.random.default_rng(0).random((20, 2)))


def test_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    for name in ("gpuspectral.sklearn", "gpuspectral.sklearn.estimators"):
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(ImportError, match=r"gpuspectral\[sklearn\]"):
        importlib.import_module("gpuspectral.sklearn")
