"""The implementation of croton.solvers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from croton import _core, _defaults
from croton._errors import DTypeError, located

if TYPE_CHECKING:
    from croton._typing import ArrayLike, Disconnected, Shared, Tensor, TensorLike

    Schedule: TypeAlias = Callable[[Tensor], TensorLike]
    Parameters: TypeAlias = Iterable[Shared] | Mapping[str, Shared]

__all__ = [
    "LAMB", "SGD", "AdaBelief", "AdaGrad", "Adam", "AdamW", "LossScale", "RMSprop", "Solver",
    "clip_by_norm", "clip_by_value", "cosine_decay", "exponential_decay", "global_norm",
    "multi_step_decay", "polynomial_decay", "step_decay", "warmup",
]  # fmt: skip


@dataclass(frozen=True)
class LossScale:
    """Dynamic loss scaling, which keeps small gradients from vanishing in float16.

    A step whose gradients are not all finite is skipped, and the scale backs off. It grows after
    `growth_interval` good steps in a row.
    """

    initial: float = _defaults.LossScale.initial
    growth_factor: float = _defaults.LossScale.growth_factor
    backoff_factor: float = _defaults.LossScale.backoff_factor
    growth_interval: int = _defaults.LossScale.growth_interval


def _listed(parameters: Parameters) -> list[Shared]:
    if not isinstance(parameters, Iterable) or callable(parameters):
        kind = type(parameters).__name__
        raise located(DTypeError, f"expected a list such as model.parameters(), not a {kind}")
    if hasattr(parameters, "ndim"):
        return [parameters]  # type: ignore[list-item]
    return list(parameters.values() if isinstance(parameters, Mapping) else parameters)


class Solver:
    """What all solvers do.

    The learning rate is a number or a scalar tensor, and `schedule` gives a factor of it from the
    number of steps so far. A step clips the gradients by value, then by their global norm, and
    applies weight decay and the solver's rule. A float16 or bfloat16 parameter is trained through
    a float32 copy.
    """

    __slots__ = ("_handle",)
    _handle: object

    def __init__(self) -> None:
        raise located(DTypeError, "make a solver with SGD, Adam or one of their siblings")

    def updates(
        self,
        loss: Tensor | Sequence[TensorLike],
        parameters: Parameters,
        *,
        no_decay: Parameters = (),
        disconnected: Disconnected = _defaults.updates.disconnected,
    ) -> dict[Shared, Tensor]:
        """One step, for `function`. `loss` may also be a list with one gradient per parameter.

        Weight decay leaves the parameters in `no_decay` alone. Calling this again for the same
        parameters uses the same state.
        """
        parameters = _listed(parameters)
        if not isinstance(loss, Sequence):
            loss = self.gradients(loss, parameters, disconnected=disconnected)
        return dict(_core.Solver_updates(self, loss, parameters, no_decay=_listed(no_decay)))

    def gradients(
        self,
        loss: Tensor,
        parameters: Parameters,
        *,
        disconnected: Disconnected = _defaults.gradients.disconnected,
    ) -> list[Tensor]:
        """Gradients for `updates`, at least float32, taken under the loss scale and unscaled."""
        return _core.Solver_gradients(self, loss, _listed(parameters), disconnected=disconnected)

    @property
    def learning_rate(self) -> Tensor:
        """The rate before the schedule. A number given to the solver is now a shared value."""
        return _core.Solver_learning_rate(self)

    def set_learning_rate(self, rate: float) -> None:
        """Takes effect in the functions that are already built."""
        _core.Solver_set_learning_rate(self, rate)

    @property
    def current_rate(self) -> Tensor:
        """The rate of the next step."""
        return _core.Solver_current_rate(self)

    @property
    def steps(self) -> Shared:
        """How many steps were taken, without those skipped."""
        return _core.Solver_steps(self)

    @property
    def loss_scale(self) -> Shared | None:
        """The present scale, if the loss is scaled."""
        return _core.Solver_loss_scale(self)

    def state(self) -> dict[str, Any]:
        """Copies of all state, including the random streams that the loss draws from."""
        return _core.Solver_state(self)

    def load_state(self, state: Mapping[str, ArrayLike]) -> None:
        """May come before or after `updates`. Changes nothing if it fails."""
        _core.Solver_load_state(self, state)


class SGD(Solver):
    """Gradient descent, with momentum if asked for."""

    __slots__ = ()

    def __init__(
        self,
        learning_rate: TensorLike = _defaults.SGD.learning_rate,
        momentum: float = _defaults.SGD.momentum,
        *,
        dampening: float = _defaults.SGD.dampening,
        nesterov: bool = _defaults.SGD.nesterov,
        weight_decay: float = _defaults.SGD.weight_decay,
        schedule: Schedule | None = None,
        clip_value: float | None = None,
        clip_norm: float | None = None,
        loss_scale: LossScale | None = None,
    ) -> None:
        self._handle = _core.solvers_SGD(
            learning_rate, momentum=momentum, dampening=dampening, nesterov=nesterov,
            weight_decay=weight_decay, schedule=schedule, clip_value=clip_value,
            clip_norm=clip_norm, loss_scale=loss_scale,
        )  # fmt: skip


class AdaGrad(Solver):
    """Divides by the root of the sum of all squared gradients so far."""

    __slots__ = ()

    def __init__(
        self,
        learning_rate: TensorLike = _defaults.AdaGrad.learning_rate,
        *,
        lr_decay: float = _defaults.AdaGrad.lr_decay,
        initial_accumulator_value: float = _defaults.AdaGrad.initial_accumulator_value,
        eps: float = _defaults.AdaGrad.eps,
        weight_decay: float = _defaults.AdaGrad.weight_decay,
        schedule: Schedule | None = None,
        clip_value: float | None = None,
        clip_norm: float | None = None,
        loss_scale: LossScale | None = None,
    ) -> None:
        self._handle = _core.solvers_AdaGrad(
            learning_rate, lr_decay=lr_decay, initial_accumulator_value=initial_accumulator_value,
            eps=eps, weight_decay=weight_decay, schedule=schedule, clip_value=clip_value,
            clip_norm=clip_norm, loss_scale=loss_scale,
        )  # fmt: skip


class RMSprop(Solver):
    """Divides by the root of a running mean of squared gradients."""

    __slots__ = ()

    def __init__(
        self,
        learning_rate: TensorLike = _defaults.RMSprop.learning_rate,
        *,
        alpha: float = _defaults.RMSprop.alpha,
        eps: float = _defaults.RMSprop.eps,
        momentum: float = _defaults.RMSprop.momentum,
        centered: bool = _defaults.RMSprop.centered,
        weight_decay: float = _defaults.RMSprop.weight_decay,
        schedule: Schedule | None = None,
        clip_value: float | None = None,
        clip_norm: float | None = None,
        loss_scale: LossScale | None = None,
    ) -> None:
        self._handle = _core.solvers_RMSprop(
            learning_rate, alpha=alpha, eps=eps, momentum=momentum, centered=centered,
            weight_decay=weight_decay, schedule=schedule, clip_value=clip_value,
            clip_norm=clip_norm, loss_scale=loss_scale,
        )  # fmt: skip


class _AdamFamily(Solver):
    __slots__ = ()
    _variant: ClassVar[str]

    def __init__(
        self,
        learning_rate: TensorLike = _defaults.Adam.learning_rate,
        betas: tuple[float, float] = _defaults.Adam.betas,
        *,
        eps: float | None = None,
        amsgrad: bool = _defaults.Adam.amsgrad,
        weight_decay: float | None = None,
        schedule: Schedule | None = None,
        clip_value: float | None = None,
        clip_norm: float | None = None,
        loss_scale: LossScale | None = None,
    ) -> None:
        self._handle = _core.solvers_Adam(
            self._variant, learning_rate, betas=betas, eps=eps, amsgrad=amsgrad,
            weight_decay=weight_decay, schedule=schedule, clip_value=clip_value,
            clip_norm=clip_norm, loss_scale=loss_scale,
        )  # fmt: skip


class Adam(_AdamFamily):
    """Adam. `eps` defaults to 1e-8, and weight decay, by default none, is added to the gradient."""

    __slots__ = ()
    _variant = "Adam"


class AdamW(_AdamFamily):
    """Adam whose weight decay, by default 0.01, shrinks the weights directly."""

    __slots__ = ()
    _variant = "AdamW"


class AdaBelief(_AdamFamily):
    """Divides by the gradient's deviation from its running mean. `eps` defaults to 1e-16.

    Weight decay, by default none, shrinks the weights directly.
    """

    __slots__ = ()
    _variant = "AdaBelief"


class LAMB(_AdamFamily):
    """Scales each parameter's step, decay included, to its length. `eps` defaults to 1e-6."""

    __slots__ = ()
    _variant = "LAMB"


def global_norm(tensors: Iterable[TensorLike]) -> Tensor:
    """The length of all the tensors together, in float32 or wider."""
    return _core.solvers_global_norm(tensors)


def clip_by_norm(gradients: Iterable[TensorLike], limit: TensorLike) -> list[Tensor]:
    """The gradients, scaled down alike if their global norm is above `limit`."""
    return _core.solvers_clip_by_norm(gradients, limit)


def clip_by_value(gradients: Iterable[TensorLike], limit: TensorLike) -> list[Tensor]:
    """The gradients, with each element brought within [-limit, limit]."""
    return _core.solvers_clip_by_value(gradients, limit)


def exponential_decay(gamma: float) -> Schedule:
    """The schedule gamma ** step."""
    return lambda step: _core.solvers_exponential_decay(step, gamma)


def step_decay(every: int, gamma: float = _defaults.step_decay.gamma) -> Schedule:
    """A schedule that falls by `gamma` after every `every` steps."""
    return lambda step: _core.solvers_step_decay(step, every, gamma)


def multi_step_decay(
    milestones: Sequence[int], gamma: float = _defaults.multi_step_decay.gamma
) -> Schedule:
    """A schedule that falls by `gamma` at each milestone."""
    return lambda step: _core.solvers_multi_step_decay(step, milestones, gamma)


def cosine_decay(
    steps: int,
    *,
    end: float = _defaults.cosine_decay.end,
    restart: bool = _defaults.cosine_decay.restart,
) -> Schedule:
    """A schedule that falls from 1 to `end` along half a cosine, then stays or starts again."""
    return lambda step: _core.solvers_cosine_decay(step, steps, end=end, restart=restart)


def polynomial_decay(
    steps: int,
    *,
    power: float = _defaults.polynomial_decay.power,
    end: float = _defaults.polynomial_decay.end,
) -> Schedule:
    """A schedule that falls from 1 to `end` as (1 - step / steps) ** power, and stays there."""
    return lambda step: _core.solvers_polynomial_decay(step, steps, power=power, end=end)


def warmup(steps: int, then: Schedule | None = None) -> Schedule:
    """A schedule that rises as (step + 1) / steps, then is 1 or follows `then` from its start."""
    return lambda step: _core.solvers_warmup(step, steps, then)
