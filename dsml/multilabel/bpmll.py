"""BP-MLL (Zhang and Zhou, 2006)."""

from math import ceil
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from dsml.base import check_count, check_number
from dsml.multilabel.base import MultiLabelLearner


def ranking_loss_gradient(outputs: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """Return the gradient of BP-MLL's loss with respect to the outputs c.

    A row's loss is the mean of exp(c_l - c_k) over its true labels k and its other labels l.
    """
    below, above = np.exp(-outputs) * relevant, np.exp(outputs) * ~relevant
    n_pairs = max(2 * (relevant.shape[1] - 2), 1)
    # exp(c_l - c_k) = exp(c_l) * exp(-c_k), so the sums over k and l can be taken separately.
    sum_below, sum_above = below.sum(axis=1, keepdims=True), above.sum(axis=1, keepdims=True)
    return (above * sum_below - below * sum_above) / n_pairs


class _Adam:
    """Adam with decoupled weight decay. It works in place, as a layer can be very large."""

    def __init__(self, weights: np.ndarray, rate: float, decay: float) -> None:
        self.weights, self.rate, self.decay = weights, rate, decay
        self.mean, self.square = np.zeros_like(weights), np.zeros_like(weights)
        self.steps = 0

    def step(self, gradient: np.ndarray, schedule: float) -> None:
        self.steps += 1
        rate = self.rate * schedule
        # The moments are stored without their factors 0.1 and 0.001, which are applied here.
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
    """BP-MLL: a neural network trained to rank a row's true labels above all others.

    The network has one hidden layer of tanh units, and is trained with Adam. Standardise the
    features first. The method is from Zhang and Zhou (2006).

    Parameters
    ----------
    hidden_ratio : float, default=0.2
        The number of hidden units as a share of the number of features, rounded up.
    n_epochs : int, default=100
        The number of passes over the training rows.
    learning_rate : float, default=0.03
        Each layer's step size starts at this value divided by the square root of its number of
        inputs, and falls linearly to zero.
    weight_decay : float, default=0.001
        The strength of decoupled weight decay.
    batch_size : int or None, default=None
        Rows per step. None takes 32 to 256, more for a larger network, whose steps are expensive.
    random_state : int, RandomState instance or None, default=None
        Seeds the initial weights and the order of the rows.

    Attributes
    ----------
    classes_ : list of two ndarrays
        The sorted labels of set A and of set B.
    n_features_in_ : int
        The number of features seen in `fit`.
    coefs_ : list of two ndarrays
        The weights of the hidden layer and of the output layer.
    intercepts_ : list of two ndarrays
        The biases of those layers.

    Examples
    --------
    >>> from dsml import BPMLL
    >>> X = [[-1, -1], [-1, 1], [1, -1], [1, 1]] * 20
    >>> y = [["Audi", "SUV"], ["Audi", "van"], ["BMW", "SUV"], ["BMW", "van"]] * 20
    >>> BPMLL(hidden_ratio=4, random_state=0).fit(X, y).predict([[1, -1]]).tolist()
    [['BMW', 'SUV']]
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
        """Raise ValueError if a constructor argument is invalid."""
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
