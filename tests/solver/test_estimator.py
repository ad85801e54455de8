"""The estimator stands in for scikit-learn's."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import cluster, exceptions
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import cosine_similarity, euclidean_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import flockcast as fc

X, _ = make_blobs(200, n_features=4, centers=5, random_state=0)
NEW = X[::7] + 0.1


@pytest.mark.filterwarnings("ignore")
def test_check_estimator():
    results = check_estimator(fc.AffinityPropagation())
    assert sum(result["status"] == "passed" for result in results) > 30


def test_parameters_and_defaults_are_the_same():
    assert fc.AffinityPropagation().get_params() == cluster.AffinityPropagation().get_params()


@pytest.mark.parametrize("options", [{}, {"damping": 0.8, "preference": -60}])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("stored", [True, False])
def test_attributes_and_predictions_are_the_same(request, options, wrap, stored):
    if not stored:
        request.getfixturevalue("streamed")
    theirs = cluster.AffinityPropagation(random_state=0, **options).fit(X)
    ours = pickle.loads(pickle.dumps(fc.AffinityPropagation(**options).fit(wrap(X))))
    assert ours.converged_ and ours.n_iter_ == theirs.n_iter_
    np.testing.assert_array_equal(ours.cluster_centers_indices_, theirs.cluster_centers_indices_)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_array_equal(ours.predict(wrap(NEW)), theirs.predict(NEW))
    np.testing.assert_allclose(ours.affinity_matrix_, theirs.affinity_matrix_, atol=1e-9)


@pytest.mark.parametrize(
    ("affinity", "table"),
    [
        ("cosine", cosine_similarity),
        ("euclidean", lambda A, B: -euclidean_distances(A, B, squared=True)),
    ],
)
def test_a_precomputed_table_gives_the_same_clusters_and_predictions(affinity, table):
    direct = fc.AffinityPropagation(affinity=affinity, damping=0.9).fit(X)
    given = fc.AffinityPropagation(affinity="precomputed", damping=0.9).fit(table(X, X))
    np.testing.assert_array_equal(direct.labels_, given.labels_)
    np.testing.assert_array_equal(direct.predict(NEW), given.predict(table(NEW, X)))
    assert not hasattr(given, "cluster_centers_")


def test_a_sparse_precomputed_table_forbids_absent_pairs():
    table = -euclidean_distances(X)
    near = sparse.csr_array(np.where(table > -3, table, 0))
    model = fc.AffinityPropagation(affinity="precomputed", damping=0.9, preference=-20).fit(near)
    exemplars = model.cluster_centers_indices_
    assert table[np.arange(200), exemplars[model.labels_]].min() > -3
    members = np.setdiff1d(np.arange(200), exemplars)
    np.testing.assert_array_equal(model.predict(near[members]), model.labels_[members])
    with pytest.raises(fc.InputError, match="no allowed pair"):
        model.predict(sparse.csr_array((1, 200)))


def test_in_a_pipeline():
    ours = make_pipeline(StandardScaler(), fc.AffinityPropagation())
    theirs = make_pipeline(StandardScaler(), cluster.AffinityPropagation(random_state=0))
    np.testing.assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))


def test_failure_to_converge_is_reported_and_still_labelled():
    with pytest.warns(exceptions.ConvergenceWarning):
        model = fc.AffinityPropagation(max_iter=2).fit(X)
    assert not model.converged_ and model.labels_.min() == 0
