"""Programs of the kind that ships as C, written against `m`, which is Croton or CasADi."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np


class Program(NamedTuple):
    """From one vector in float64 to one dense result."""

    compute: Callable[[Any, Any], Any]
    inputs: int
    outputs: int
    #: The Hessian is that of the sum of the squares.
    derivative: Literal["jacobian", "hessian"] | None = None
    has_matrices: bool = False


def quadrotor_step(m: Any, state_and_thrusts: Any) -> Any:
    """One Runge-Kutta step of position, attitude, velocity and rates of turn."""
    u0, u1, u2, u3 = (state_and_thrusts[13 + i] for i in range(4))
    lift = (u0 + u1 + u2 + u3) / 1.2

    def slope(state: Any) -> Any:
        qw, qx, qy, qz, vx, vy, vz, wx, wy, wz = (state[i] for i in range(3, 13))
        turning = [
            0.5 * (-qx * wx - qy * wy - qz * wz),
            0.5 * (qw * wx + qy * wz - qz * wy),
            0.5 * (qw * wy - qx * wz + qz * wx),
            0.5 * (qw * wz + qx * wy - qy * wx),
        ]
        acceleration = [
            2 * (qx * qz + qw * qy) * lift - 0.1 * vx,
            2 * (qy * qz - qw * qx) * lift - 0.1 * vy,
            (1 - 2 * (qx * qx + qy * qy)) * lift - 9.81 - 0.1 * vz,
        ]
        angular_acceleration = [
            (0.17 * (u1 - u3) - 0.009 * wy * wz) / 0.011,
            (0.17 * (u2 - u0) + 0.01 * wx * wz) / 0.012,
            (0.016 * (u0 - u1 + u2 - u3) - 0.001 * wx * wy) / 0.021,
        ]
        return m.stack([vx, vy, vz, *turning, *acceleration, *angular_acceleration])

    state, step = state_and_thrusts[:13], 0.02
    k1 = slope(state)
    k2 = slope(state + step / 2 * k1)
    k3 = slope(state + step / 2 * k2)
    k4 = slope(state + step * k3)
    return state + step / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def network(*widths: int) -> Callable[[Any, Any], Any]:
    def compute(m: Any, x: Any) -> Any:
        rng = np.random.default_rng(0)
        for inputs, outputs in pairwise(widths):
            x = m.tanh(m.constant(rng.normal(0, inputs**-0.5, (outputs, inputs))) @ x)
        return x

    return compute


PROGRAMS = {
    "quadrotor_step": Program(quadrotor_step, 17, 13),
    "quadrotor_jacobian": Program(quadrotor_step, 17, 13 * 17, "jacobian"),
    "quadrotor_hessian": Program(quadrotor_step, 17, 17 * 17, "hessian"),
    "classifier": Program(network(784, 128, 10), 784, 10, has_matrices=True),
    "network_jacobian": Program(
        network(17, 64, 64, 13), 17, 13 * 17, "jacobian", has_matrices=True
    ),
}
