"""Modules. Their variables live in C++; inner modules are attributes, found when needed."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self, TypeAlias, overload

from croton import _core, _defaults
from croton._errors import DTypeError, Error, IndexError, located
from croton._tensor import Shared, Tensor
from croton._trees import leaves, map_leaves, rebuild

if TYPE_CHECKING:
    from croton._typing import ArrayLike, DTypeLike, TensorLike, Tree

    Param: TypeAlias = Tensor | ArrayLike
    Path: TypeAlias = str | bytes | os.PathLike[Any]

__all__ = ["LoadStateResult", "Module", "Sequential", "autocast", "with_update"]


class LoadStateResult(NamedTuple):
    """The variables that a state lacked, and its entries that nothing took."""

    missing: list[str]
    unexpected: list[str]


def _named_leaves(named: Iterable[tuple[Any, Any]], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in named:
        if isinstance(value, dict | list | tuple):
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            yield from _named_leaves(inner, f"{prefix}{name}.")
        elif isinstance(value, Module | Shared):
            yield f"{prefix}{name}", value


def _is_plain_function(value: object) -> bool:
    return callable(value) and not isinstance(value, Module | type)


def _modules_named_by(function: Callable[..., Any]) -> list[Module]:
    """The modules that a function's own code refers to."""
    if not inspect.isfunction(function):
        return []
    names = inspect.getclosurevars(function)
    defaults = enumerate(function.__defaults__ or ())
    found = _named_leaves([*names.nonlocals.items(), *names.globals.items(), *defaults])
    return [value for _, value in found if isinstance(value, Module)]


def _takes_training(function: Callable[..., Any]) -> bool:
    try:
        return "training" in inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False


class Module:
    """Named variables and inner modules, with a way to build a graph from them.

    A subclass sets attributes and defines `forward`. Modules and shared values among the
    attributes belong to it, also within lists, tuples and dicts. Shared floats are parameters.
    Names with dots, as in "encoder.0.weight", reach into inner modules.
    """

    _handle: object

    def __new__(cls, *arguments: Any, **named: Any) -> Self:
        return cls._around(_core.Module_new())

    @classmethod
    def _around(cls, handle: object) -> Self:
        module = object.__new__(cls)
        vars(module)["_handle"] = handle
        return module

    def __init__(self) -> None:
        pass

    def __call__(self, *arguments: Any, training: bool | None = None, **named: Any) -> Any:
        """Runs `forward`. `training` defaults to that of the enclosing call, or else to False."""
        results = []
        if any(map(_is_plain_function, vars(self).values())):
            _core.Module_wrap_function(self)

        def build() -> list[Tensor]:
            if _takes_training(self.forward):
                named["training"] = self.training
            results.append(self.forward(*arguments, **named))
            return [leaf for leaf in leaves(results) if isinstance(leaf, Tensor)]

        _core.Module_call(self, build, training=training)
        return results[0]

    def forward(self, *arguments: Any, **named: Any) -> Any:
        """What subclasses define. It is given `training` if it has a parameter of that name."""
        raise located(DTypeError, f"{type(self).__name__} does not define forward")

    @property
    def training(self) -> bool:
        """Whether the call being built is for training."""
        return _core.Module_training()

    def __getattr__(self, name: str) -> Any:
        if name != "_handle" and _core.Module_has(self, name):
            return _core.Module_get(self, name)
        hint = ": pass training= to each call" if name in ("train", "eval") else ""
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}{hint}")

    def __setattr__(self, name: str, value: Any) -> None:
        if _core.Module_has(self, name):
            if not isinstance(value, Shared):
                message = f"{name!r} is a variable: give it a shared value, or use its set_value"
                raise located(DTypeError, message)
            _core.Module_set(self, name, value)
        elif isinstance(value, Shared):
            (self.add_parameter if "float" in value.dtype else self.add_buffer)(name, value)
        else:
            object.__setattr__(self, name, value)

    def _claim(self, name: str) -> None:
        if hasattr(type(self), name):
            raise located(DTypeError, f"{name!r} is taken by the class {type(self).__name__}")

    def add_parameter(self, name: str, value: Param | None) -> None:
        """An array is copied into a new shared value, which the attribute of that name gives."""
        self._claim(name)
        _core.Module_add_parameter(self, name, value)
        vars(self).pop(name, None)

    def add_buffer(self, name: str, value: Param | None) -> None:
        """Adds a variable that is saved with the parameters, but not trained."""
        self._claim(name)
        _core.Module_add_buffer(self, name, value)
        vars(self).pop(name, None)

    def add_module(self, name: str, module: Module) -> Module:
        """The same as setting the attribute. Gives `module`."""
        setattr(self, name, module)
        return module

    def _members(self) -> Iterable[tuple[str, Any]]:
        return vars(self).items()

    def _kind(self) -> str:
        return type(self).__name__

    def _arranged(self, outer: tuple[Module, ...] = ()) -> list[Module]:
        """Tells C++ of the present members, and gives this module and all within it."""
        outer = (*outer, self)
        children, listed, found = [], [], [self]
        for name, value in _named_leaves(self._members()):
            if isinstance(value, Shared):
                listed.append((name, value))
            elif not any(value is module for module in outer):
                children.append((name, value))
                found += value._arranged(outer)
        _core.Module_arrange(self, self._kind(), children, listed)
        functions = filter(_is_plain_function, vars(self).values())
        named = [layer for function in functions for layer in _modules_named_by(function)]
        for layer in named:
            if not layer._holds(outer):
                _core.Module_expect_call(self, layer._arranged(outer)[0])
        return found

    def _holds(self, modules: tuple[Module, ...], seen: tuple[Module, ...] = ()) -> bool:
        if any(self is module for module in modules):
            return True
        inner = [value for _, value in _named_leaves(self._members()) if isinstance(value, Module)]
        return any(each._holds(modules, (*seen, self)) for each in inner if each not in seen)

    @property
    def _current(self) -> Module:
        return self._arranged()[0]

    def get(self, name: str) -> Tensor | None:
        """A variable as `forward` should use it. None for one left out, such as a bias."""
        return _core.Module_get(self._current, name)

    def set(self, name: str, value: Param) -> None:
        """Puts another of the same shape in a variable's place, which is how weights are tied."""
        self._replacing(lambda: _core.Module_set(self, name, value))

    def _replacing(self, change: Callable[[], object]) -> None:
        """Runs `change`, and puts the variables that it replaced back into lists and dicts."""
        modules = self._arranged()
        change()
        for module in modules:
            for name, value in list(vars(module).items()):
                old = {k: x for k, x in _named_leaves([(name, value)]) if isinstance(x, Shared)}
                new = {id(x): _core.Module_get(module, k) for k, x in old.items()}
                if any(new[id(x)] is not x for x in old.values()):
                    vars(module)[name] = map_leaves(lambda x: new.get(id(x), x), value)  # noqa: B023

    def parameters(self) -> list[Shared]:
        """Those that are not frozen, each once."""
        return list(self.named_parameters().values())

    def named_parameters(self) -> dict[str, Shared]:
        """Those that are not frozen, each under its first name."""
        return _core.Module_named_parameters(self._current)

    def variables(self) -> dict[str, Shared]:
        """All parameters and buffers, under each of their names."""
        return _core.Module_variables(self._current)

    def freeze(self, name: str = _defaults.freeze.name) -> Self:
        """Takes the variable or inner module of that name, or everything, out of `parameters`."""
        _core.Module_freeze(self._current, name)
        return self

    def unfreeze(self, name: str = _defaults.unfreeze.name) -> Self:
        """Undoes `freeze`."""
        _core.Module_unfreeze(self._current, name)
        return self

    def cast(self, dtype: DTypeLike) -> Self:
        """Replaces the float variables by converted ones. Graphs built earlier keep the old."""
        self._replacing(lambda: _core.Module_cast(self, dtype))
        return self

    def to(self, device: str) -> Self:
        """Brings the variables to "cpu", "cuda" or "cuda:N" now, not in the first call there."""
        _core.Module_to(self._current, device)
        return self

    def summary(self, *arguments: Any, **named: Any) -> str:
        """A table of the inner modules and their parameters and, given inputs, their results."""

        def run() -> list[Tensor]:
            if arguments or named:
                self(*arguments, **named)
            return []

        return _core.Module_summary(self._current, run)

    def state(self) -> dict[str, Any]:
        """Copies of all variables."""
        return _core.Module_state(self._current)

    def load_state(
        self,
        state: Mapping[str, ArrayLike],
        *,
        strict: bool = _defaults.load_state.strict,
        prefix: str = _defaults.load_state.prefix,
    ) -> LoadStateResult:
        """Sets the variables, converting floats to their types. Changes nothing if it fails.

        `strict` refuses a state that lacks a variable or holds one too many. Only the names that
        begin with `prefix` count, and without it.
        """
        names = _core.Module_load_state(self._current, state, strict=strict, prefix=prefix)
        return LoadStateResult(*names)

    def save(self, path: Path) -> None:
        """Writes the state as a safetensors file. A failure leaves an existing one as it was."""
        _core.Module_save(self._current, os.fsdecode(path))

    def load(
        self,
        path: Path,
        *,
        strict: bool = _defaults.Module_load.strict,
        prefix: str = _defaults.Module_load.prefix,
    ) -> LoadStateResult:
        """`load_state` from a safetensors file."""
        names = _core.Module_load(self._current, os.fsdecode(path), strict=strict, prefix=prefix)
        return LoadStateResult(*names)

    def __reduce__(self) -> NoReturn:
        message = "a module cannot be copied or pickled: make another, and give it this one's state"
        raise located(DTypeError, message)

    def __repr__(self) -> str:
        try:
            count = sum(parameter.size for parameter in self.parameters())
        except Error:
            return f"<{self._kind()} that calls a layer outside it>"
        return f"<{self._kind()} with {count} parameters to train>"


class Layer(Module):
    """A module whose `forward` is in C++."""

    def forward(self, x: TensorLike) -> Tensor:
        return _core.Module_forward(self, x)


class _Applied(Module):
    """A plain callable among the layers of a Sequential."""

    def __init__(self, function: Callable[..., Any]) -> None:
        vars(self)["forward"] = function

    def _kind(self) -> str:
        return getattr(self.forward, "__name__", type(self.forward).__name__)


class Sequential(Module):
    """Applies modules and plain callables in turn. They are named by position, or by a dict."""

    def __init__(self, *layers: Callable[..., Any] | Mapping[str, Callable[..., Any]]) -> None:
        self._layers: dict[str, Module] = {}
        for layer in layers:
            if isinstance(layer, Mapping):
                for name, each in layer.items():
                    self._put(name, each)
            else:
                self.append(layer)

    def _put(self, name: str, layer: Callable[..., Any]) -> None:
        if not callable(layer) or isinstance(layer, type):
            message = f"Sequential: expected modules or functions as arguments, not {layer!r}"
            raise located(DTypeError, message)
        owner = getattr(layer, "__self__", None)
        if isinstance(owner, Module) and layer == owner.forward:
            layer = owner
        self._layers[name] = layer if isinstance(layer, Module) else _Applied(layer)

    def append(self, layer: Callable[..., Any]) -> None:
        """Adds a last layer."""
        if str(len(self)) in self._layers:
            raise located(DTypeError, f"Sequential: the name '{len(self)}' is taken")
        self._put(str(len(self)), layer)

    def _members(self) -> Iterable[tuple[str, Any]]:
        others = [(name, value) for name, value in super()._members() if name != "_layers"]
        return [*self._layers.items(), *others]

    def forward(self, x: Any) -> Any:
        for layer in self._layers.values():
            x = layer(x)
        return x

    def __len__(self) -> int:
        return len(self._layers)

    def __iter__(self) -> Iterator[Any]:
        return (self[name] for name in self._layers)

    def _name(self, index: int | str) -> str:
        if isinstance(index, str) and index in self._layers:
            return index
        if not isinstance(index, str) and -len(self) <= index < len(self):
            return list(self._layers)[index]
        raise located(IndexError, f"Sequential: no layer {index!r} among {len(self)}")

    @overload
    def __getitem__(self, index: slice) -> Sequential: ...
    @overload
    def __getitem__(self, index: int | str) -> Any: ...
    def __getitem__(self, index: int | str | slice) -> Any:
        if isinstance(index, slice):
            return Sequential(dict(list(self._layers.items())[index]))
        layer = self._layers[self._name(index)]
        return layer.forward if isinstance(layer, _Applied) else layer

    def __setitem__(self, index: int | str, layer: Callable[..., Any]) -> None:
        self._put(self._name(index), layer)


def with_update(result: TensorLike, target: Shared, value: TensorLike) -> Tensor:
    """`result`, such that any function which uses it also sets `target` to `value`."""
    return _core.nn_with_update(result, target, value)


def autocast(outputs: Tree, dtype: DTypeLike) -> Tree:
    """`outputs`, built again with float32 products and convolutions in float16 or bfloat16.

    Their derivatives follow suit. Weights and all other arithmetic stay float32.
    """
    return rebuild(outputs, _core.nn_autocast(leaves(outputs), dtype))
