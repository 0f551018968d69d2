"""Combine signals into class probabilities, with weights that are fitted to the noisy labels.

A signal that does not predict a data set's labels, such as the detector's on medical pictures, gets
no weight. With few labels, the weights stay near their defaults.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from semblant.common.arrays import Floats, Ids, compute_sigmoid

_PRIOR_PRECISION = 5.0  # of the Gaussian prior around the default weights
_DEFAULT_NOISE_LOG_ODDS = -3.0
_NOISE_RATE_RANGE = 0.005, 0.4
_CONFUSION_PRIOR_COUNT = 50  # of uniformly random labels, for each true class
_CONFUSION_ITERATION_COUNT = 3
_MAX_ITERATION_COUNT = 40

Doubles = NDArray[np.float64]


class SoftmaxModel(NamedTuple):
    """A conditional logit model of the true class, which noise replaces in some labels.

    `signals` have the shape (labels, signals, classes). A signal's weight, and the log odds of
    noise, are linear functions of `contexts`: (labels, contexts), whose first column is 1.
    """

    weights: Floats  # (contexts, 1 + signals); the first column is for the noise rate
    confusions: Floats  # (labelled class, true class): the distribution of a noisy label

    @classmethod
    def from_defaults(cls, weights: Sequence[float], context_count: int, class_count: int) -> Self:
        """Return a model with the signals' `weights` in any context, and with uniform noise."""
        all_weights = np.zeros((context_count, 1 + len(weights)), np.float32)
        all_weights[0] = _DEFAULT_NOISE_LOG_ODDS, *weights
        uniform_share = np.float32(1 / class_count)
        return cls(all_weights, np.broadcast_to(uniform_share, (class_count, class_count)))

    def fit_weights(self, signals: Floats, contexts: Floats, classes: Ids) -> "SoftmaxModel":
        """Return the model with the most probable weights, under a prior around this model's."""
        rows = np.arange(len(classes))

        def build_model(parameters: Doubles) -> SoftmaxModel:
            return self._replace(weights=parameters.reshape(self.weights.shape).astype(np.float32))

        def compute_loss(parameters: Doubles) -> tuple[float, Doubles]:
            model = build_model(parameters)
            probabilities = model.compute_probabilities(signals, contexts)
            noise_rates = compute_sigmoid(contexts @ model.weights[:, 0])
            joint = model._compute_joint_probabilities(probabilities, noise_rates, classes)
            likelihoods = joint.sum(axis=1)
            noise_shares = 1 - (1 - noise_rates) * probabilities[rows, classes] / likelihoods
            signal_gradients = np.matvec(signals, probabilities - joint / likelihoods[:, None])
            gradients = contexts.T @ np.c_[noise_rates - noise_shares, signal_gradients]
            deviations = model.weights - self.weights
            penalty = _PRIOR_PRECISION * (deviations**2).sum() / 2
            loss = penalty - np.log(likelihoods).sum(dtype=np.float64)
            return loss, (gradients + _PRIOR_PRECISION * deviations).ravel()

        options = {"maxiter": _MAX_ITERATION_COUNT}
        start = self.weights.ravel().astype(np.float64)
        result = minimize(compute_loss, start, jac=True, method="L-BFGS-B", options=options)
        return build_model(result.x)

    def fit_confusions(
        self, probabilities: Floats, contexts: Floats, classes: Ids
    ) -> "SoftmaxModel":
        """Return the model with `confusions` estimated by expectation maximization."""
        model = self
        class_count = probabilities.shape[1]
        for _ in range(_CONFUSION_ITERATION_COUNT):
            counts = np.full(
                self.confusions.shape, _CONFUSION_PRIOR_COUNT / class_count, np.float32
            )
            np.add.at(
                counts, classes, model.compute_error_posteriors(probabilities, contexts, classes)
            )
            model = model._replace(confusions=counts / counts.sum(axis=0))
        return model

    def compute_probabilities(self, signals: Floats, contexts: Floats) -> Floats:
        """Return the probability of each true class, regardless of the label: (labels, classes)."""
        logits = np.vecmat(contexts @ self.weights[:, 1:], signals)
        probabilities: Floats = softmax(logits, axis=1)
        return probabilities

    def compute_error_posteriors(
        self, probabilities: Floats, contexts: Floats, classes: Ids
    ) -> Floats:
        """Return the probability of each true class given the label, with 0 for the label's own."""
        noise_rates = compute_sigmoid(contexts @ self.weights[:, 0]).clip(*_NOISE_RATE_RANGE)
        posteriors = self._compute_joint_probabilities(probabilities, noise_rates, classes)
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        posteriors[np.arange(len(classes)), classes] = 0
        return posteriors

    def _compute_joint_probabilities(
        self, probabilities: Floats, noise_rates: Floats, classes: Ids
    ) -> Floats:
        """Return the joint probability of each label in `classes` and of each true class."""
        transitions = noise_rates[:, None] * self.confusions[classes]
        transitions[np.arange(len(classes)), classes] += 1 - noise_rates
        return transitions * probabilities


def fit_logistic_weights(
    features: Floats, outcomes: NDArray[np.bool_], default_weights: Sequence[float]
) -> Floats:
    """Return the weights of a logistic regression, regularized towards `default_weights`."""

    def compute_loss(weights: Doubles) -> tuple[float, Doubles]:
        logits = features @ weights
        deviations = weights - default_weights
        loss = (np.logaddexp(0, logits) - outcomes * logits).sum()
        gradient = (compute_sigmoid(logits) - outcomes) @ features
        penalty = _PRIOR_PRECISION * (deviations**2).sum() / 2
        return loss + penalty, gradient + _PRIOR_PRECISION * deviations

    result = minimize(compute_loss, default_weights, jac=True, method="L-BFGS-B")
    return np.asarray(result.x, np.float32)
