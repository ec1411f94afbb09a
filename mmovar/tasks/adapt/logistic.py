"""Logistic regression that stays near a line which it starts from, such as the words'."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit


class Line(NamedTuple):
    weight: np.ndarray
    bias: float

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """Map regions' inputs ``[N, R, F]`` to the highest score in any region."""
        return expit((inputs @ self.weight + self.bias).max(axis=1)).astype(np.float32)


def fit_line(
    inputs: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    start: np.ndarray,
    ridge: float,
    bias_ridge: float = 0.0,
) -> Line:
    """Fit inputs ``[N, F]`` to booleans, with a penalty on leaving the weight ``start``."""
    centre, signs = np.average(inputs, axis=0, weights=weights), np.where(truth, 1, -1)
    # In units of their spread, any encoder's features and any size of subject are alike.
    spread = np.sqrt(np.average(np.square(inputs - centre).sum(axis=1), weights=weights)) or 1.0
    offsets = (inputs - centre) @ start
    inputs = np.column_stack([(inputs - centre) / spread, np.ones(len(inputs))])
    penalties = np.append(np.full(len(start), ridge), bias_ridge)

    def loss(learned: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signs * (offsets + inputs @ learned)
        total = weights @ np.logaddexp(0, -margins) + penalties @ learned**2 / 2
        return total, penalties * learned - (weights * signs * expit(-margins)) @ inputs

    best = minimize(loss, np.zeros(len(penalties)), jac=True, method='L-BFGS-B').x
    weight = start + best[:-1] / spread
    return Line(weight, float(best[-1] - centre @ weight))
