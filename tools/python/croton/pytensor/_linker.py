"""Makes a callable of a PyTensor graph: a Croton function for the shapes that it meets."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import scipy.sparse
from pytensor.link.basic import Container, PerformLinker
from pytensor.link.utils import map_storage
from pytensor.scalar import ScalarType
from pytensor.sparse import SparseTensorType
from pytensor.tensor.random.type import RandomType

import croton as ct
from croton import _core
from croton.pytensor._performing import NoDenseForm, fall_back, is_dense
from croton.pytensor._translation import Translation, Variable
from croton.pytensor._values import Value

Shapes = tuple[tuple[int | None, ...], ...]


def _key_of(generator: np.random.Generator) -> np.uint64:
    """Its next number, which it keeps."""
    bits = generator.bit_generator
    state = bits.state
    key = np.uint64(bits.random_raw())
    bits.state = state
    return key


class _Version:
    """The graph for arguments of these shapes. Sparse ones must have these patterns."""

    def __init__(self, graph: Any, arguments: Sequence[Any], shapes: Shapes) -> None:
        self.translation = Translation(fall_back)
        inputs, values = [], []
        for variable, argument, shape in zip(graph.inputs, arguments, shapes, strict=True):
            is_generator = isinstance(variable.type, RandomType)
            if not (is_generator or is_dense(variable) or scipy.sparse.issparse(argument)):
                raise NoDenseForm(variable)
            inputs.append(
                x := ct.tensor("", shape, "uint64" if is_generator else variable.type.dtype)
            )
            values.append(
                ct.sparse.from_scipy(argument).with_values(x)
                if scipy.sparse.issparse(argument)
                else x
            )
        scope = self.translation.scope(zip(graph.inputs, values, strict=True))
        outputs: list[ct.Tensor] = []
        #: For each output that is no plain array, what makes it from one.
        self.finishers: list[tuple[int, Callable[[Any], Any]]] = []
        for variable, value in zip(graph.outputs, scope.evaluate(graph.outputs), strict=True):
            if isinstance(variable.type, SparseTensorType):
                value = self._finish_sparse(len(outputs), variable.type.format, value)
            elif isinstance(variable.type, ScalarType):
                self.finishers.append((len(outputs), lambda array: array[()]))
            elif not is_dense(variable) and not isinstance(value, ct.Tensor):
                raise NoDenseForm(variable)
            outputs.append(scope.tensor(value))
        self.function = ct.function(inputs, list(_core.using_constants(outputs)))

    def _finish_sparse(self, position: int, form: str, value: Value) -> ct.Tensor:
        matrix = value if isinstance(value, ct.sparse.Matrix) else ct.sparse.from_scipy(value)
        kind = getattr(scipy.sparse, f"{form}_matrix")
        self.finishers.append((position, lambda values: kind(matrix.to_scipy(values))))
        return matrix.values

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        try:
            results: list[Any] = self.function(*arrays)
        except ct.Error as error:
            raise self.translation.exception_for(error) from None
        for position, finish in self.finishers:
            results[position] = finish(results[position])
        return results


class Thunk:
    """Compiles for the first call's shapes. An axis that then changes its size is left open."""

    lazy = False
    #: `Function.copy` reads it.
    storage_map: dict[Variable, list[Any]]

    def __init__(self, graph: Any, inputs: list[list[Any]], outputs: list[list[Any]]) -> None:
        self.graph, self.inputs, self.outputs = graph, inputs, outputs
        self.allow_gc = True
        #: The operations that run through `perform`, so far.
        self.performed: list[Any] = []
        self._by_signature: dict[Hashable, _Version] = {}
        self._by_shapes: dict[Hashable, _Version] = {}
        self._shapes: Shapes | None = None
        self._sparse = [
            i for i, x in enumerate(graph.inputs) if isinstance(x.type, SparseTensorType)
        ]
        self._updates = dict(getattr(graph, "update_mapping", None) or {})
        self._generators_in = [
            i for i, x in enumerate(graph.inputs) if isinstance(x.type, RandomType)
        ]
        self._generators_out = [
            i for i, y in enumerate(graph.outputs) if isinstance(y.type, RandomType)
        ]
        self._in_python: Callable[[], Any] | None = None

    def __call__(self) -> None:
        if self._in_python is not None:
            self._in_python()
            return
        arguments = [cell[0] for cell in self.inputs]
        arrays, patterns = list(arguments), []
        for i in self._generators_in:
            arrays[i] = _key_of(arguments[i])
        for i in self._sparse:
            arguments[i] = matrix = arguments[i].tocsc(copy=True)
            matrix.sum_duplicates()
            arrays[i] = matrix.data
            patterns.append((matrix.shape, matrix.indices.tobytes(), matrix.indptr.tobytes()))
        signature = tuple([getattr(x, "shape", ()) for x in arrays]), *patterns
        if signature not in self._by_signature:
            try:
                self._remember(signature, arguments)
            except NoDenseForm:
                self._use_python()
                return self()
        try:
            results = self._by_signature[signature](arrays)
        except ct.ShapeError:
            if self._shapes == signature[0]:
                raise
            # An open size never broadcasts. With fixed ones, `perform` has the last word.
            self._by_signature[signature] = self._version(arguments, *signature)
            results = self._by_signature[signature](arrays)
        if self._generators_out:
            self._restore_generators(arguments, arrays, results)
        for cell, result in zip(self.outputs, results, strict=True):
            cell[0] = result

    def _restore_generators(
        self, arguments: list[Any], keys: list[Any], results: list[Any]
    ) -> None:
        """One that the function draws from and updates advances in place."""
        undrawn = {int(keys[i]): arguments[i] for i in self._generators_in}
        advancing = []
        for i in self._generators_out:
            key, target = int(results[i]), self._updates.get(i)
            if target is not None and key == keys[target]:
                results[i] = arguments[target]
            elif key in undrawn:
                results[i] = copy.deepcopy(undrawn[key])
            elif target is None:
                results[i] = np.random.default_rng(key)
            else:
                results[i] = arguments[target]
                advancing.append(results[i])
        for generator in advancing:
            generator.bit_generator.random_raw()

    def _remember(self, signature: tuple[Any, ...], arguments: list[Any]) -> None:
        most_remembered = 256
        for table in self._by_signature, self._by_shapes:
            if len(table) >= most_remembered:
                table.clear()
        shapes, *patterns = signature
        self._shapes = tuple(
            shape
            if i in self._sparse
            else tuple(a if a == b else None for a, b in zip(shape, before, strict=True))
            for i, (shape, before) in enumerate(zip(shapes, self._shapes or shapes, strict=True))
        )
        self._by_signature[signature] = self._version(arguments, self._shapes, *patterns)

    def _version(self, arguments: list[Any], shapes: Shapes, *patterns: Hashable) -> _Version:
        key = shapes, *patterns
        if key not in self._by_shapes:
            self._by_shapes[key] = version = _Version(self.graph, arguments, shapes)
            found = version.translation.performed
            self.performed += [op for op in dict.fromkeys(found) if op not in self.performed]
        return self._by_shapes[key]

    def _use_python(self) -> None:
        linker = PerformLinker().accept(self.graph)
        self._in_python = linker.make_thunk(self.inputs, self.outputs)[0]
        self.performed = [node.op for node in self.graph.toposort()]


class CrotonLinker(PerformLinker):  # type: ignore[misc]
    required_rewrites = ("minimum_compile",)
    incompatible_rewrites = ("cxx_only", "BlasOpt", "inplace", "fusion")

    def make_all(
        self, input_storage: Any = None, output_storage: Any = None, storage_map: Any = None
    ) -> tuple[Any, ...]:
        graph, nodes = self.fgraph, self.fgraph.toposort()
        inputs, outputs, cells = map_storage(
            graph, nodes, input_storage, output_storage, storage_map
        )
        thunk = Thunk(graph, inputs, outputs)
        thunk.storage_map = cells
        return (
            thunk,
            [Container(x, cell) for x, cell in zip(graph.inputs, inputs, strict=True)],
            [
                Container(y, cell, readonly=True)
                for y, cell in zip(graph.outputs, outputs, strict=True)
            ],
            [thunk],
            nodes,
        )
