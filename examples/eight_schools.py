"""Hamiltonian Monte Carlo for the eight schools, with the whole run as one compiled function.

The data are the effects of coaching on test scores from D. B. Rubin, "Estimation in parallel
randomized experiments", Journal of Educational Statistics 6 (1981).
"""

import numpy as np
from numpy.typing import NDArray

import croton as ct

EFFECTS = np.array([28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0])
ERRORS = np.array([15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0])
PRIOR_SCALE = 5.0
STEP_SIZE, LEAPFROG_STEPS, WARM_UP = 0.2, 10, 200

Phase = tuple[ct.Tensor, ct.Tensor]


def potential(q: ct.Tensor) -> ct.Tensor:
    """Minus the log posterior, for mu ~ Normal(0, 5) and tau ~ HalfCauchy(5).

    The position holds mu / 5, log(tau / 5), and each school's (theta - mu) / tau.
    """
    theta = PRIOR_SCALE * (q[0] + ct.exp(q[1]) * q[2:])
    squares = q[0] ** 2 + ct.sum(q[2:] ** 2 + ((EFFECTS - theta) / ERRORS) ** 2)
    return squares / 2 + ct.softplus(2 * q[1]) - q[1]


def energy(q: ct.Tensor, p: ct.Tensor) -> ct.Tensor:
    return potential(q) + ct.sum(p**2) / 2


def leapfrog(phase: Phase, step: ct.Tensor) -> tuple[Phase, tuple[()]]:
    q, p = phase
    q = q + step / 2 * p
    p = p - step * ct.grad(potential(q), q)
    return (q + step / 2 * p, p), ()


def sample(draws: int = 20_000, seed: int = 0) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Draws of mu and of tau."""
    stream = ct.random.Stream(seed)

    def transition(q: ct.Tensor, _: ct.Tensor) -> Phase:
        start = q, stream.normal(q.shape)
        end, _path = ct.scan(leapfrog, start, ct.full((LEAPFROG_STEPS,), STEP_SIZE))
        accepted = stream.bernoulli(ct.exp(energy(*start) - energy(*end)))
        q = ct.where(accepted, end[0], q)
        return q, q

    chain = ct.scan(transition, ct.zeros((10,)), ct.arange(WARM_UP + draws))[1][WARM_UP:]
    mu, tau = ct.function([], [PRIOR_SCALE * chain[:, 0], PRIOR_SCALE * ct.exp(chain[:, 1])])()
    return mu, tau


if __name__ == "__main__":
    for name, values in zip(["mu", "tau"], sample(), strict=True):
        print(f"{name:3} = {values.mean():.2f} +- {values.std():.2f}")
