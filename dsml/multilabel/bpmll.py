"""BP-MLL (Zhang and Zhou, 2006)."""

from math import ceil
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from dsml.base import check_count, check_number
from dsml.multilabel.base import MultiLabelLearner


def ranking_loss_gradient(outputs: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """Per row, the gradient of the mean of exp(c_l - c_k) over relevant k and irrelevant l."""
    below, above = np.exp(-outputs) * relevant, np.exp(outputs) * ~relevant
    n_pairs = max(2 * (relevant.shape[1] - 2), 1)
    # The double sum factorises, so no k × l array is needed.
    sum_below, sum_above = below.sum(axis=1, keepdims=True), above.sum(axis=1, keepdims=True)
    return (above * sum_below - below * sum_above) / n_pairs


class _Adam:
    """Adam with decoupled weight decay, in place: a layer can hold millions of weights."""

    def __init__(self, weights: np.ndarray, rate: float, decay: float) -> None:
        self.weights, self.rate, self.decay = weights, rate, decay
        self.mean, self.square = np.zeros_like(weights), np.zeros_like(weights)
        self.steps = 0

    def step(self, gradient: np.ndarray, schedule: float) -> None:
        self.steps += 1
        rate = self.rate * schedule
        bias = (0.1 / (1 - 0.9**self.steps)) / (0.001 / (1 - 0.999**self.steps)) ** 0.5
        rows_in_cache = max(1, 2**15 // gradient[0].size)
        for start in range(0, len(gradient), rows_in_cache):
            part = slice(start, start + rows_in_cache)
            mean, square, weights, work = (
                array[part] for array in (self.mean, self.square, self.weights, gradient)
            )
            mean *= 0.9
            mean += work
            square *= 0.999
            square += np.square(work, out=work)
            np.sqrt(square, out=work)
            work += 1e-8
            np.divide(mean, work, out=work)
            work *= rate * bias
            weights *= 1 - rate * self.decay
            weights -= work


class BPMLL(MultiLabelLearner):
    """A tanh network trained to rank relevant labels above irrelevant ones.

    The hidden layer has `hidden_ratio` × the number of features units, rounded up. A layer's
    step is `learning_rate` / √inputs, and falls linearly to zero. By default a batch has 32 to 256
    rows, more for a larger network, where each step is dear. Standardise the features.
    """

    def __init__(
        self,
        hidden_ratio: float = 0.2,
        n_epochs: int = 100,
        learning_rate: float = 0.03,
        weight_decay: float = 0.001,
        batch_size: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.hidden_ratio = hidden_ratio
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.random_state = random_state

    def check_params(self) -> None:
        check_number("hidden_ratio", self.hidden_ratio, above=0)
        check_count("n_epochs", self.n_epochs)
        check_number("learning_rate", self.learning_rate, above=0)
        check_number("weight_decay", self.weight_decay, least=0)
        if self.batch_size is not None:
            check_count("batch_size", self.batch_size)

    def _fit_labels(self, X: np.ndarray, relevant: np.ndarray) -> None:
        rng = check_random_state(self.random_state)
        X = X.astype(np.float32, copy=False)
        n_hidden = ceil(round(self.hidden_ratio * X.shape[1], 9))
        self.coefs_, self.intercepts_, optimizers = [], [], []
        for n_in, n_out in ((X.shape[1], n_hidden), (n_hidden, relevant.shape[1])):
            self.coefs_.append(rng.normal(0, 0.3 / n_in**0.5, (n_in, n_out)).astype(np.float32))
            self.intercepts_.append(np.zeros(n_out, np.float32))
            rate = self.learning_rate / n_in**0.5
            optimizers.append(_Adam(self.coefs_[-1], rate, self.weight_decay))
            optimizers.append(_Adam(self.intercepts_[-1], rate, 0))
        n_batches = ceil(len(X) / (self.batch_size or np.clip(n_hidden // 2, 32, 256)))
        for epoch in range(self.n_epochs):
            for batch in np.array_split(rng.permutation(len(X)), n_batches):
                gradients = self._gradients(X[batch], relevant[batch])
                for optimizer, gradient in zip(optimizers, gradients, strict=True):
                    optimizer.step(gradient, 1 - epoch / self.n_epochs)

    def _forward(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = np.tanh(X @ self.coefs_[0] + self.intercepts_[0])
        return hidden, hidden @ self.coefs_[1] + self.intercepts_[1]

    def _gradients(self, X: np.ndarray, relevant: np.ndarray) -> list[np.ndarray]:
        hidden, activations = self._forward(X)
        outputs = np.tanh(activations)
        at_output = ranking_loss_gradient(outputs, relevant) * (1 - outputs**2) / len(X)
        at_hidden = at_output @ self.coefs_[1].T * (1 - hidden**2)
        return [X.T @ at_hidden, at_hidden.sum(axis=0), hidden.T @ at_output, at_output.sum(axis=0)]

    def _label_scores(self, X: np.ndarray) -> np.ndarray:
        # In float32, tanh would round the leading labels to a tie at 1.
        return np.tanh(self._forward(X)[1].astype(np.float64))
