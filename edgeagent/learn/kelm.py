"""Kernel extreme learning machine (Huang et al. 2012), which is kernel ridge regression on +1/-1 targets."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgeagent.learn.distances import Indices, gaussian, squared_distances
from edgeagent.signals import Floats


def signed_targets(classes: Indices) -> Floats:
    return np.where(classes[:, None] == np.arange(classes.max() + 1), 1.0, -1.0)


@dataclass
class Kelm:
    """Classes are numbered from 0. `penalty` is the papers' C, and `width` their sigma."""

    penalty: float = 100.0
    width: float = 0.5

    def fit(self, vectors: Floats, classes: Indices) -> Self:
        kernel = gaussian(squared_distances(vectors, vectors), self.width)
        kernel[np.diag_indices_from(kernel)] += 1 / self.penalty
        self.centres_ = vectors
        self.weights_: Floats = np.linalg.solve(kernel, signed_targets(classes)).astype(np.float64)
        return self

    def scores(self, squared: Floats) -> Floats:
        """From squared distances to the centres: the outputs, moved from -1..1 to 0..1. Not probabilities."""
        return (gaussian(squared, self.width) @ self.weights_ + 1) / 2
