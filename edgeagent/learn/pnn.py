"""Probabilistic neural network: a Parzen density for each class, with equal priors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgeagent.learn.distances import Indices, gaussian
from edgeagent.signals import Floats


def class_means(classes: Indices, class_count: int) -> Floats:
    """The matrix that averages a row of kernel values over each class."""
    members = classes[:, None] == np.arange(class_count)
    return members / np.maximum(members.sum(axis=0), 1)


@dataclass
class Pnn:
    """Classes are numbered from 0. `unsquared` leaves the distance unsquared, as the paper prints it."""

    width: float = 0.1
    unsquared: bool = False

    def fit(self, vectors: Floats, classes: Indices) -> Self:
        self.centres_ = vectors
        self.weights_ = class_means(classes, classes.max() + 1)
        return self

    def kernel(self, squared: Floats) -> Floats:
        """Relative to each row's nearest centre, so that a small width cannot underflow them all."""
        distances = np.sqrt(squared) if self.unsquared else squared
        return gaussian(distances - distances.min(axis=1, keepdims=True), self.width)

    def scores(self, squared: Floats) -> Floats:
        """From squared distances to the centres: each class's posterior probability."""
        densities = self.kernel(squared) @ self.weights_
        return densities / densities.sum(axis=1, keepdims=True)
