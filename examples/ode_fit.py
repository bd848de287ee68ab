"""Fits the rates of a predator-prey model to noisy counts, by differentiating its integrator."""

import numpy as np
from numpy.typing import NDArray

import croton as ct

Floats = NDArray[np.float64]
TRUE_RATES = np.array([1.1, 0.4, 0.1, 0.4])
START = np.array([10.0, 5.0])
STEP, STEPS, OBSERVED_EVERY = 0.025, 400, 10


def trajectory(rates: ct.Tensor) -> ct.Tensor:
    """Prey and predators at the times of observation, by the classical Runge-Kutta method."""

    def slope(y: ct.Tensor) -> ct.Tensor:
        return y * ct.stack([rates[0] - rates[1] * y[1], rates[2] * y[0] - rates[3]])

    def advance(y: ct.Tensor, h: ct.Tensor) -> tuple[ct.Tensor, ct.Tensor]:
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + h / 2 * k2)
        k4 = slope(y + h * k3)
        return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4), y

    states: ct.Tensor = ct.scan(advance, ct.constant(START), ct.full((STEPS,), STEP))[1]
    return states[::OBSERVED_EVERY]


def simulate() -> Floats:
    exact = trajectory(ct.constant(TRUE_RATES))
    noise = ct.random.Stream(0).normal(exact.shape, scale=0.05)
    counts: Floats = ct.function([], exact * ct.exp(noise))()
    return counts


def fit(counts: Floats) -> Floats:
    """Least squares on the logarithms, by the Gauss-Newton method."""
    rates = ct.shared(np.array([1.0, 0.5, 0.15, 0.5]), name="rates")
    residuals = ct.reshape(ct.log(trajectory(rates) / counts), (-1,))
    slopes = ct.jacobian(residuals, rates)
    change = ct.linalg.solve(slopes.T @ slopes, slopes.T @ residuals)
    step = ct.function([], ct.max(ct.abs(change)), updates={rates: rates - change})
    for _ in range(50):
        if step() < 1e-10:
            break
    return rates.get_value()


if __name__ == "__main__":
    for truth, rate in zip(TRUE_RATES, fit(simulate()), strict=True):
        print(f"{rate:.4f}   (true value {truth})")
