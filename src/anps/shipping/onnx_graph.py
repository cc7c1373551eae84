"""An ONNX graph under construction, whose arrays may have a batch axis of any size."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import onnx
from onnx import helper, numpy_helper

_OPSET, _FILE_VERSION = 18, 8
(BATCH,) = jax.export.symbolic_shape("batch")


class Node(NamedTuple):
    """An array that the graph computes. Any other value is a constant."""

    name: str


class Graph:
    def __init__(self) -> None:
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._numbers = itertools.count()

    def input(self, name: str, dtype: Any, shape: Sequence[Any]) -> Node:
        self._inputs.append(_described(name, dtype, shape))
        return Node(name)

    def output(self, name: str, value: Any, dtype: Any, shape: Sequence[Any]) -> None:
        self._nodes.append(helper.make_node("Identity", [self._name_of(value)], [name]))
        self._outputs.append(_described(name, dtype, shape))

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> Node:
        name = f"_{next(self._numbers)}"
        names = [self._name_of(value) for value in inputs]
        self._nodes.append(helper.make_node(operator, names, [name], **attributes))
        return Node(name)

    def cast(self, value: Any, dtype: Any) -> Node:
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def sizes(self, sizes: Sequence[Any]) -> Any:
        """Whole numbers, each a constant or a multiple of the batch's size."""
        has_batch = [jax.export.is_symbolic_dim(size) for size in sizes]
        pairs = zip(sizes, has_batch, strict=True)
        factors = np.array([int(x // BATCH if has else x) for x, has in pairs], np.int64)
        if not any(has_batch):
            return factors
        batch = self("Shape", Node(self._inputs[0].name), end=1)
        return self("Where", np.array(has_batch), self("Mul", batch, factors), factors)

    def model(self, **fields: str) -> Any:
        graph = helper.make_graph(
            self._nodes, "policy", self._inputs, self._outputs, self._constants
        )
        versions = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=_FILE_VERSION, **fields)
        onnx.checker.check_model(model, full_check=True)
        return model

    def _name_of(self, value: Any) -> str:
        if isinstance(value, Node):
            return value.name
        array, name = np.asarray(value), f"_{next(self._numbers)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def ports_of(ports: Sequence[Any]) -> dict[str, str]:
    """As in {"observation": "float32 (batch, 3)"}."""

    def text(tensor: Any) -> str:
        sizes = ", ".join(size.dim_param or str(size.dim_value) for size in tensor.shape.dim)
        return f"{helper.tensor_dtype_to_np_dtype(tensor.elem_type)} ({sizes})"

    return {port.name: text(port.type.tensor_type) for port in ports}


def _described(name: str, dtype: Any, shape: Sequence[Any]) -> Any:
    sizes = [str(size) if jax.export.is_symbolic_dim(size) else size for size in shape]
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), sizes
    )
