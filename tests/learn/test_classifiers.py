import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KernelDensity

from edgeagent.learn.costs import KelmCost, PnnCost
from edgeagent.learn.distances import squared_distances
from edgeagent.learn.kelm import Kelm
from edgeagent.learn.pnn import Pnn

RNG = np.random.default_rng(0)
CLASSES = RNG.choice(3, size=70, p=[0.6, 0.3, 0.1])
VECTORS = RNG.normal(size=(70, 4)) + CLASSES[:, None]
TARGETS = 2 * np.eye(3)[CLASSES] - 1
PROBES = RNG.normal(size=(20, 4)) + 1


def scores(classifier, vectors):
    return classifier.scores(squared_distances(vectors, classifier.centres_))


@pytest.mark.parametrize(("penalty", "width"), [(0.01, 0.05), (15, 0.53), (1e4, 3)])
def test_kelm_is_kernel_ridge(penalty, width):
    ridge = KernelRidge(alpha=1 / penalty, kernel="rbf", gamma=0.5 / width**2).fit(VECTORS, TARGETS)
    outputs = 2 * scores(Kelm(penalty, width).fit(VECTORS, CLASSES), PROBES) - 1
    np.testing.assert_allclose(outputs, ridge.predict(PROBES), atol=1e-9)


@pytest.mark.parametrize("width", [0.3, 1, 5])
def test_pnn_is_a_kernel_density_for_each_class_with_equal_priors(width):
    logs = [KernelDensity(bandwidth=width).fit(VECTORS[c == CLASSES]).score_samples(PROBES) for c in range(3)]
    posterior = scores(Pnn(width).fit(VECTORS, CLASSES), PROBES)
    np.testing.assert_allclose(posterior, softmax(logs, axis=0).T, atol=1e-9)


def test_a_narrow_pnn_is_the_nearest_neighbour_and_does_not_underflow():
    nearest = np.linalg.norm(PROBES[:, None] - VECTORS, axis=2).argmin(axis=1)
    assert (
        scores(Pnn(1e-3).fit(VECTORS, CLASSES), PROBES).argmax(axis=1).tolist() == CLASSES[nearest].tolist()
    )


def test_the_printed_kernel_leaves_the_distance_unsquared():
    pnn = Pnn(1.0, unsquared=True).fit(np.array([[0.0], [5.0]]), np.array([0, 1]))
    np.testing.assert_allclose(scores(pnn, np.array([[2.0]]))[0], softmax([-2 / 2, -3 / 2]))


@settings(max_examples=25)
@given(st.floats(-2, 6), st.floats(-2, 2), st.integers(2, 12))
def test_the_closed_form_kelm_cost_equals_refitting_each_fold(log_penalty, log_width, count):
    folds, kelm = np.random.default_rng(count).integers(count, size=70), Kelm(10**log_penalty, 10**log_width)
    errors = np.empty_like(TARGETS)
    for held in np.unique(folds)[:, None] == folds:
        errors[held] = 2 * scores(kelm.fit(VECTORS[~held], CLASSES[~held]), VECTORS[held]) - 1 - TARGETS[held]
    assert KelmCost(VECTORS, CLASSES, folds)(kelm) == pytest.approx(np.mean(errors**2), rel=1e-6)


@pytest.mark.parametrize("pnn", [Pnn(0.01), Pnn(0.7), Pnn(4), Pnn(0.7, unsquared=True)])
def test_the_pnn_cost_equals_refitting_each_fold(pnn):
    folds = np.arange(70) % 3
    wrong = [
        scores(pnn.fit(VECTORS[folds != f], CLASSES[folds != f]), VECTORS[folds == f]).argmax(axis=1)
        != CLASSES[folds == f]
        for f in range(3)
    ]
    assert PnnCost(VECTORS, CLASSES, folds)(pnn) == np.concatenate(wrong).mean() > 0
