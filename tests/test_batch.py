import os
import threading

import joblib
import numpy as np
import pandas as pd
import pytest

import xaikit as xk
from xaikit import batch


def answers(model, X, n_jobs):
    few = X[:22]  # three of OrdCE's chunks
    return [
        xk.OrdCE(model, xk.interaction_matrix(model, "correlation"))
        .explain_many(few, n_jobs, max_changes=2)
        .to_frame(),
        xk.PertCF(model, shap_values="uniform").explain_many(X, n_jobs=n_jobs).to_frame(),
        xk.necessity_sufficiency(model, X, n_perturbations=50, n_jobs=n_jobs).sufficiency,
        xk.shap_attributions(model, X, background_size=10, n_jobs=n_jobs).values,
        xk.lime_attributions(model, X, n_samples=300, n_jobs=n_jobs).values,
    ]


class Counting:
    """A black box that can't be pickled, and is interrupted once it has been asked about `limit` rows."""

    def __init__(self, estimator):
        self.estimator, self.lock, self.asked, self.limit = estimator, threading.Lock(), 0, np.inf

    def __call__(self, X):
        with self.lock:
            self.asked += len(X)
        if self.asked > self.limit:
            self.limit = np.inf
            raise KeyboardInterrupt
        return self.estimator.predict_proba(X)


@pytest.fixture
def counted():
    model, train, _ = xk.prepare("iris", "logistic")
    box = Counting(model.estimator)
    return box, xk.Model(box, train.X), pd.concat([train.X] * 60, ignore_index=True)


@pytest.mark.parametrize(
    ("call", "rows", "table"),
    [
        (lambda model, X: xk.shap_attributions(model, X, background_size=5), 100, "values"),
        (lambda model, X: xk.lime_attributions(model, X, n_samples=50), 2000, "values"),
        (lambda model, X: xk.necessity_sufficiency(model, X, None, 100), 6000, "sufficiency"),
        (lambda model, X: xk.PertCF(model, "uniform").explain_many(X, num_iter=1), 200, "rows"),
    ],
)
def test_an_interrupted_batch_keeps_its_finished_rows(counted, call, rows, table):
    box, model, X = counted
    model.reference_classes  # noqa: B018
    box.asked = 0
    whole = getattr(call(model, X[:rows]), table)
    box.limit, box.asked = 0.85 * box.asked, 0
    with pytest.raises(KeyboardInterrupt) as caught:
        call(model, X[:rows])
    finished = getattr(caught.value.finished, table)
    assert 0 < len(finished) < len(whole)
    pd.testing.assert_frame_equal(finished, whole[: len(finished)])


def test_threads_serve_a_model_that_cannot_be_pickled(counted):
    _, model, X = counted
    expected = answers(model, X[:70], None)
    with joblib.parallel_config(backend="threading"):
        for ours, theirs in zip(expected, answers(model, X[:70], 2), strict=True):
            pd.testing.assert_frame_equal(ours, theirs)


@pytest.mark.parametrize("n_jobs", [2, -1, -2])
def test_many_rows_get_their_classes_on_threads(n_jobs):
    model, train, _ = xk.prepare("breast_cancer", "random_forest")
    X = train.X.sample(40_000, replace=True, random_state=0)
    assert np.array_equal(model.rows(X, n_jobs=n_jobs)[2], model.classify(model.encoding.encode(X)))


@pytest.mark.slow
def test_answers_from_workers_share_the_callers_model():
    model, train, _ = xk.prepare("iris", "logistic")
    assert all(answer.model is model for answer in xk.PertCF(model).explain_many(train.X, n_jobs=2))


@pytest.fixture
def large():
    """A model whose reference rows travel apart from it, and rows to explain."""
    model, train, _ = xk.prepare("synthetic_loan", "logistic")
    model = model.with_rows(np.arange(40_000) % len(train.X))
    assert model.encoded_reference.nbytes > batch._SHARED_BYTES
    return model, train.X


@pytest.mark.slow
def test_workers_map_the_reference_rows_from_one_file(large):
    model, X = large

    def files(rows):
        holder = model.encoded_reference
        while not isinstance(holder, np.memmap):
            holder = holder.obj if isinstance(holder, memoryview) else holder.base
        return str(holder.filename)

    (file,) = set(batch.map_rows(files, 8, 1, n_jobs=2))
    assert not os.path.exists(file)  # or joblib has waited in vain to delete it
    for ours, theirs in zip(answers(model, X, None), answers(model, X, 2), strict=True):
        pd.testing.assert_frame_equal(ours, theirs)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_answers(large):
    from distributed import Client, LocalCluster

    model, X = large
    expected = answers(model, X, None)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        for ours, theirs in zip(expected, answers(model, X, -1), strict=True):
            pd.testing.assert_frame_equal(ours, theirs)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
