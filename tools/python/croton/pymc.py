"""PyMC models as compiled functions, and for nutpie's sampler."""

from __future__ import annotations

import atexit
import copy
import itertools
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.initial_point import convert_str_to_rv_dict, make_initial_point_expression
from pymc.pytensorf import convert_observed_data
from pytensor.compile import SharedVariable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.random.type import RandomType

import croton as ct
from croton import _core
from croton.pytensor import mode
from croton.pytensor._densities import scalings_of, terms_and_support
from croton.pytensor._performing import fall_back, is_dense
from croton.pytensor._translation import Scope, Translation, Variable
from croton.pytensor._values import Value, from_sizes

__all__ = ["CompiledModel", "compile", "density"]

_COORDINATE = "unconstrained_parameter"

atexit.register(_core.stop_samplers)


class _Graph:
    """Some of a model's variables, after the mode's rewrites."""

    def __init__(self, model: Any, outputs: Sequence[Variable]) -> None:
        checks = "local_check_parameter_to_ninf_switch"
        chosen = mode.including(checks if model.check_bounds else "local_remove_check_parameter")
        chosen = chosen.excluding("croton_gradients")
        tensors = [pt.as_tensor(y, allow_xtensor_conversion=True) for y in outputs]
        graph = FunctionGraph(outputs=tensors, copy_inputs=False)
        chosen.optimizer.rewrite(graph)
        self.outputs = graph.outputs
        shared = [x for x in graph_inputs(self.outputs) if isinstance(x, SharedVariable)]
        self.generators = [x for x in shared if isinstance(x.type, RandomType)]
        self.data = [x for x in shared if x not in self.generators]

    def scope(self, translation: Translation, values: Mapping[Variable, Value]) -> Scope:
        """Data that `values` lacks is taken as it is now."""
        now = {x: x.get_value() for x in self.data if x not in values}
        return translation.scope({**now, **values}.items())

    def translate(
        self, translation: Translation, values: Mapping[Variable, Value]
    ) -> list[ct.Tensor]:
        scope = self.scope(translation, values)
        return [scope.tensor(y) for y in scope.evaluate(self.outputs)]


class _Start:
    """Where a chain begins, as a function of its seed. It also tells the variables' shapes."""

    def __init__(self, graph: _Graph, data: Mapping[Variable, Any]) -> None:
        keys = ct.tensor("keys", (len(graph.generators),), "uint64")
        values = {**data, **{x: keys[i] for i, x in enumerate(graph.generators)}}
        self._function = ct.function(
            [keys], graph.translate(Translation(fall_back), values), mode="interpret"
        )
        self._keys = len(graph.generators)
        self.shapes = [x.shape for x in self._values(0)]

    def _values(self, seed: int) -> list[NDArray[Any]]:
        keys = np.random.SeedSequence(seed).generate_state(self._keys, np.uint64)
        return list(self._function(keys))

    def __call__(self, seed: int) -> NDArray[Any]:
        return np.concatenate([x.ravel() for x in self._values(seed)], dtype="float64")


def _start_graph(
    model: Any, overrides: Any = None, jittered: Any = (), strategy: str = "support_point"
) -> _Graph:
    if model.discrete_value_vars:
        raise ValueError(f"a gradient needs continuous variables, not {model.discrete_value_vars}")
    if not model.free_RVs:
        raise ValueError("the model has no free variables")
    values = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=model.rvs_to_initial_values
        | convert_str_to_rv_dict(model, overrides or {}),
        jitter_rvs=set(jittered),
        default_strategy=strategy,
        return_transformed=True,
    )
    return _Graph(model, values)


def _unpacked(
    model: Any, shapes: Sequence[tuple[int, ...]]
) -> tuple[ct.Tensor, dict[Variable, Value]]:
    """One vector for all free variables, and the part of it that each has."""
    ends = list(itertools.accumulate(map(math.prod, shapes), initial=0))
    point = ct.tensor("point", (ends[-1],))
    return point, {
        x: point[start:end].reshape(shape).astype(x.dtype)
        for x, shape, (start, end) in zip(
            model.value_vars, shapes, itertools.pairwise(ends), strict=True
        )
    }


def _with_gradient(
    graph: _Graph,
    translation: Translation,
    values: Mapping[Variable, Value],
    free: Sequence[Variable],
) -> dict[str, ct.Tensor]:
    if graph.generators:
        raise ValueError(
            "the model's density draws random numbers, so it has no gradient to follow"
        )
    translation.scalings = scalings_of(graph.outputs[0], free)
    total, is_possible = terms_and_support(graph.scope(translation, values), graph.outputs[0])
    slopes = ct.grad(total, [values[x] for x in free], disconnected="zero")
    gradient = ct.concat([x.ravel().astype("float64") for x in slopes])
    outputs = _core.using_constants([ct.where(is_possible, total, -np.inf), gradient])
    return dict(zip(["logp", "gradient"], outputs, strict=True))


def density(model: Any = None) -> ct.Function:
    """The log density and its gradient, with the present data as constants.

    The function takes the model's `value_vars`, flattened and joined, as its input "point". Its
    outputs are "logp" and "gradient".
    """
    model = pm.modelcontext(model)
    point, values = _unpacked(model, _Start(_start_graph(model), {}).shapes)
    translation = Translation(fall_back, is_density=True)
    graph = _Graph(model, [model.logp()])
    return ct.function([point], _with_gradient(graph, translation, values, model.value_vars))


class CompiledModel:
    """What `nutpie.sample` takes. It has a copy of the model's data."""

    def __init__(
        self, model: Any, start: _Graph | None = None, var_names: Iterable[str] | None = None
    ) -> None:
        start = start or _start_graph(model)
        free = model.value_vars
        wanted = None if var_names is None else set(var_names)
        others = [x for x in model.unobserved_value_vars if x not in free]
        others = [x for x in others if wanted is None or x.name in wanted]
        logp, derived = _Graph(model, [model.logp()]), _Graph(model, others)
        if derived.generators:
            raise ValueError(
                "a deterministic draws random numbers: use posterior predictive sampling"
            )
        shared = dict.fromkeys(
            [*logp.data, *derived.data, *start.data, *model.dim_lengths.values()]
        )
        self._data = {
            x: np.array(x.get_value())
            for x in shared
            if isinstance(x, SharedVariable) and is_dense(x)
        }
        self._passed = [x for x in self._data if x in logp.data or x in derived.data]
        self._lengths = {name: x for name, x in model.dim_lengths.items() if x in self._data}
        self._start_graph, self._start = start, _Start(start, self._data)
        self._names = [x.name for x in free + others]

        point, values = _unpacked(model, self._start.shapes)
        inputs = [point, *map(self._input_for, self._passed)]
        for x, tensor in zip(self._passed, inputs[1:], strict=True):
            values[x] = from_sizes(tensor.shape[:1], ()) if self._is_length(x) else tensor
        translation = Translation(fall_back, is_density=True)
        self._exception_for = translation.exception_for
        outputs = _with_gradient(logp, translation, values, free)
        outputs["is_finite"] = (abs(outputs["gradient"]) < np.inf).all() & (
            abs(outputs["logp"]) < np.inf
        )
        #: The function that the sampler calls. It takes the point, and then the data.
        self.function = ct.function(inputs, outputs)
        self._derived = ct.function(inputs, derived.translate(translation, values))
        self.function.compile()
        self._derived.compile()
        #: The operations that run through their own `perform`, and so in Python.
        self.performed = translation.performed

        self.reparameterized_names = [
            model.rvs_to_values[x].name
            for x in model.free_RVs
            if model.rvs_to_transforms.get(x) is not None
        ]
        self._untransformed = {model.rvs_to_values[x].name: x.name for x in model.free_RVs}
        self._dims, self._coords = dict(model.named_vars_to_dims), dict(model.coords)
        self._describe()

    def _is_length(self, x: Variable) -> bool:
        return any(x is length for length in self._lengths.values())

    def _input_for(self, x: Variable) -> ct.Tensor:
        """The length of a dimension goes as that of an empty array, so that it is a size."""
        if self._is_length(x):
            return ct.tensor(x.name or "", (None, 0))
        return ct.tensor(x.name or "", x.type.shape, x.type.dtype)

    def _arguments(self) -> list[NDArray[Any]]:
        return [
            np.zeros((self._data[x], 0)) if self._is_length(x) else self._data[x]
            for x in self._passed
        ]

    def _first_derived(self) -> Any:
        """Tries several starts, as the sampler does. If all fail, so does the model."""
        most_tries = 100
        for seed in range(most_tries):
            arguments = self._start(seed), *self._arguments()
            try:
                self.function(*arguments)
                return self._derived(*arguments)
            except Exception as error:
                failure = self._exception_for(error) if isinstance(error, ct.Error) else error
        raise failure

    def _describe(self) -> None:
        """Sets what nutpie asks about the variables. Data that does not fit raises here."""
        derived = self._first_derived()
        self.n_dim = sum(map(math.prod, self._start.shapes))
        self.shapes = dict(
            zip(self._names, self._start.shapes + [x.shape for x in derived], strict=True)
        )
        self.dims = {name: dims for name, dims in self._dims.items() if name in self.shapes}
        for name, dims in self.dims.items():
            for dim, length in zip(dims, self.shapes[name], strict=True):
                if dim in self._lengths and self._data[self._lengths[dim]] != length:
                    raise ValueError(f"{name} has the length {length}, but {dim} has another")
        for name, plain in self._untransformed.items():
            if plain in self._dims and self.shapes[name] == self.shapes.get(plain):
                self.dims[name] = self._dims[plain]

    @property
    def coords(self) -> dict[str, Any]:
        import pandas as pd

        coords = {
            name: pd.RangeIndex(int(self._data[self._lengths[name]]))
            if labels is None
            else pd.Index(labels)
            for name, labels in self._coords.items()
        }
        elements = (
            f"{name}_{'.'.join(map(str, index))}" if index else name
            for name in self._untransformed
            for index in np.ndindex(self.shapes[name])
        )
        return coords | {_COORDINATE: pd.Index(list(elements))}

    def with_data(self, coords: Mapping[str, Any] | None = None, **data: Any) -> CompiledModel:
        """The same code on other values of the model's `Data`, which may have other lengths.

        A dimension whose length changes gets its labels from `coords`, or else is numbered.
        """
        changed = copy.copy(self)
        changed._data, changed._coords = dict(self._data), dict(self._coords)
        for name, value in data.items():
            found = [x for x in self._data if x.name == name and not self._is_length(x)]
            if len(found) != 1:
                raise KeyError(f"the model uses {len(found)} data variables named {name!r}")
            array = np.array(found[0].type.filter(convert_observed_data(np.asanyarray(value))))
            changed._data[found[0]] = array
            for dimension, length in zip(self._dims.get(name, ()), array.shape, strict=False):
                if dimension in self._lengths and self._data[self._lengths[dimension]] != length:
                    changed._data[self._lengths[dimension]] = np.array(length)
                    changed._coords[dimension] = None
        for dimension, labels in (coords or {}).items():
            changed._data[self._lengths[dimension]] = np.array(len(labels))
            changed._coords[dimension] = tuple(labels)
        changed._start = _Start(self._start_graph, changed._data)
        free = {dim for name in self._untransformed.values() for dim in self._dims.get(name, ())}
        lengths = [x for dim, x in self._lengths.items() if dim in free]
        is_resized = any(changed._data[x] != self._data[x] for x in lengths)
        if is_resized or changed._start.shapes != self._start.shapes:
            raise ValueError("the new data changes the shape of a free variable: compile again")
        changed._describe()
        return changed

    def _make_model(self, init_mean: Any) -> Any:
        from nutpie import _lib

        target, address, logp, expand = _core.sampler_target(
            self.function, self._derived, self._arguments()
        )
        coords, shapes = self.coords, list(self.shapes.values())
        lengths = {name: len(labels) for name, labels in coords.items()}
        types = ["float64"] * len(shapes)
        variables = _lib.PyVariable.new_variables(
            self._names, types, shapes, lengths, dict(self.dims)
        )
        return _lib.PyMcModel(
            _lib.LogpFunc(logp, address, target),
            _lib.ExpandFunc(self.n_dim, sum(map(math.prod, shapes)), expand, address, target),
            variables,
            self.n_dim,
            lengths,
            coords,
            self._start,
            None,
        )

    def _make_sampler(self, settings: Any, init_mean: Any, cores: int, *progress: Any) -> Any:
        from nutpie import _lib

        return _lib.PySampler.from_pymc(settings, cores, self._make_model(init_mean), *progress)


def compile(
    model: Any = None,
    *,
    initial_points: Mapping[Any, Any] | None = None,
    jitter_rvs: Iterable[Any] | None = None,
    default_initialization_strategy: str = "support_point",
    var_names: Iterable[str] | None = None,
) -> CompiledModel:
    """What `nutpie.sample` takes, in place of `nutpie.compile_pymc_model(model)`.

    The options are that function's: where chains start, which variables start with noise, and
    which the trace keeps.
    """
    model = pm.modelcontext(model)
    if jitter_rvs is None:
        jitter_rvs = model.free_RVs if default_initialization_strategy == "support_point" else ()
    start = _start_graph(model, initial_points, jitter_rvs, default_initialization_strategy)
    compiled = CompiledModel(model, start, var_names)
    if compiled.performed:
        names = ", ".join(dict.fromkeys(map(str, compiled.performed)))
        warnings.warn(f"the sampler will call Python for {names}", stacklevel=2)
    return compiled
