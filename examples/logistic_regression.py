"""Logistic regression by Newton's method, with standard errors from the Hessian."""

import numpy as np
from numpy.typing import NDArray

import croton as ct

Floats = NDArray[np.float64]
TRUE_WEIGHTS = np.array([-0.5, 2.0, -1.0, 0.0])


def simulate(rows: int = 2000) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(0)
    features = np.column_stack([np.ones(rows), rng.normal(size=(rows, 3))])
    labels = rng.logistic(size=rows) < features @ TRUE_WEIGHTS
    return features, labels.astype(np.float64)


def fit(features: Floats, labels: Floats) -> tuple[Floats, Floats]:
    """The most likely weights, and their standard errors."""
    x = ct.tensor("x", shape=("rows", features.shape[1]))
    y = ct.tensor("y", shape=("rows",))
    weights = ct.shared(np.zeros(features.shape[1]), name="weights")

    # The textbook formula is safe to write: it is rewritten into one that cannot overflow.
    p = 1 / (1 + ct.exp(-(x @ weights)))
    loss = -ct.sum(y * ct.log(p) + (1 - y) * ct.log(1 - p))
    covariance = ct.linalg.inv(ct.hessian(loss, weights))
    step = ct.function(
        [x, y],
        ct.sqrt(ct.diag(covariance)),
        updates={weights: weights - covariance @ ct.grad(loss, weights)},
    )
    for _ in range(10):
        errors = step(features, labels)
    return weights.get_value(), errors


if __name__ == "__main__":
    for truth, weight, error in zip(TRUE_WEIGHTS, *fit(*simulate()), strict=True):
        print(f"{weight:7.3f} +- {error:.3f}   (true value {truth})")
