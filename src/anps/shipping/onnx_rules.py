"""JAX's operations in ONNX, so that a network is written once and a user's own exports too."""

import string
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from anps.errors import UsageError
from anps.maths.programs import interpret, run_step
from anps.shipping.onnx_graph import Graph, Node

_SAME_NAME = (
    "abs add and ceil cos div erf exp floor log max min mul neg not or sign sin sqrt sub tanh"
)
_DIRECT = {name: name.capitalize() for name in _SAME_NAME.split()} | {
    "eq": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
    **dict.fromkeys(["copy", "optimization_barrier", "stop_gradient"], "Identity"),
    "logistic": "Sigmoid",
    "round": "Round",
}
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}
_ONE = np.float32(1)


def translate(graph: Graph, function: Callable[..., Any], inputs: dict[str, Any]) -> list[Any]:
    """Add `function` to the graph. `inputs` has each argument's shape and type by name."""
    nodes, likes = [], []
    for name, (shape, dtype) in inputs.items():
        likes.append(jax.ShapeDtypeStruct(shape, np.int32 if dtype is np.int64 else dtype))
        nodes.append(graph.cast(graph.input(name, dtype, shape), likes[-1].dtype))
    program = jax.make_jaxpr(function)(*likes)

    def apply(step: Any, values: list[Any]) -> Sequence[Any]:
        shapes = [size for result in step.outvars for size in result.aval.shape]
        if not any(isinstance(x, Node) or jax.export.is_symbolic_dim(x) for x in values + shapes):
            return run_step(step, values)
        pairs = zip(values, step.invars, strict=True)
        typed = [x if isinstance(x, Node) else np.asarray(x, it.aval.dtype) for x, it in pairs]
        result = _operation(graph, step, typed)
        return result if isinstance(result, list) else [result]

    return interpret(program, nodes, lambda constant: constant, apply)


def _operation(op: Graph, step: Any, values: list[Any]) -> Node | list[Node]:
    name, params, result = step.primitive.name, step.params, step.outvars[0].aval
    x = values[0] if values else None
    if name in _DIRECT:
        return op(_DIRECT[name], *values)
    if name in _REDUCTIONS:
        return op(
            _REDUCTIONS[name], x, op.sizes(params["axes"]), keepdims=0, noop_with_empty_axes=1
        )
    match name:
        case "ne":
            return op("Not", op("Equal", *values))
        case "square" | "integer_pow" | "pow":
            return op("Pow", x, values[1] if name == "pow" else np.float32(params.get("y", 2)))
        case "rsqrt":
            return op("Div", _ONE, op("Sqrt", x))
        case "erfc":
            return op("Sub", _ONE, op("Erf", x))
        case "log1p":
            return op("Log", op("Add", x, _ONE))
        case "expm1":
            return op("Sub", op("Exp", x), _ONE)
        case "select_n" if len(values) == 3 and result.dtype != bool:
            return op("Where", x, values[2], values[1])
        case "convert_element_type":
            return op.cast(x, result.dtype)
        case "argmax":
            return op.cast(op("ArgMax", x, axis=params["axes"][0], keepdims=0), result.dtype)
        case "reshape" | "squeeze":
            x = (
                op("Transpose", x, perm=params["dimensions"])
                if name == "reshape" and params["dimensions"]
                else x
            )
            return op("Reshape", x, op.sizes(result.shape))
        case "broadcast_in_dim":
            return _broadcast(op, x, params["broadcast_dimensions"], result.shape)
        case "iota":
            axis = params["dimension"]
            return _broadcast(
                op, np.arange(result.shape[axis], dtype=result.dtype), [axis], result.shape
            )
        case "transpose":
            return op("Transpose", x, perm=params["permutation"])
        case "concatenate":
            return op("Concat", *values, axis=params["dimension"])
        case "stack":
            axis = params["axis"]
            return op(
                "Concat", *(op("Unsqueeze", it, op.sizes([axis])) for it in values), axis=axis
            )
        case "unstack":
            picks = np.arange(len(step.outvars))
            return [op("Gather", x, pick, axis=params["axis"]) for pick in picks]
        case "slice":
            axes, strides = range(result.ndim), params["strides"] or [1] * result.ndim
            bounds = params["start_indices"], params["limit_indices"], axes, strides
            return op("Slice", x, *map(op.sizes, bounds))
        case "split":
            ends, axis = np.cumsum(params["sizes"]), [params["axis"]]
            pieces = zip(ends - params["sizes"], ends, strict=True)
            return [op("Slice", x, *map(op.sizes, ([a], [b], axis))) for a, b in pieces]
        case "gather" if taken := _take(op, step, values):
            return taken
        case "dot_general":
            return _product(op, step, values)
        case "conv_general_dilated" if set(params["lhs_dilation"]) == {1}:
            return _convolution(op, params, values)
        case "reduce_window_max" | "reduce_window_sum" if pooled := _pool(op, step, x):
            return pooled
    raise UsageError(f"The network uses JAX's operation '{name}' in a way that can't be exported.")


def _broadcast(op: Graph, x: Any, kept: Sequence[int], shape: Sequence[Any]) -> Node:
    added = [axis for axis in range(len(shape)) if axis not in kept]
    return op("Expand", op("Unsqueeze", x, op.sizes(added)) if added else x, op.sizes(shape))


def _take(op: Graph, step: Any, values: list[Any]) -> Node | None:
    """Only a fixed slice, or indexing of one axis by an array."""
    axes, (source, indices) = step.params["dimension_numbers"], (x.aval for x in step.invars)
    if indices.ndim == 1 and not isinstance(values[1], Node):
        starts = dict(zip(axes.start_index_map, values[1].tolist(), strict=True))
        firsts = [starts.get(axis, 0) for axis in range(source.ndim)]
        ends = [sum(pair) for pair in zip(firsts, step.params["slice_sizes"], strict=True)]
        piece = op("Slice", values[0], op.sizes(firsts), op.sizes(ends))
        return op("Reshape", piece, op.sizes(step.outvars[0].aval.shape))
    if len(axes.start_index_map) != 1 or axes.collapsed_slice_dims != axes.start_index_map:
        return None
    (axis,), picks = axes.start_index_map, indices.ndim - 1
    whole = (*source.shape[:axis], 1, *source.shape[axis + 1 :])
    others = (*range(axis), *range(axis + picks, picks + source.ndim - 1))
    if (step.params["slice_sizes"], axes.offset_dims) != (whole, others):
        return None
    return op("Gather", values[0], op("Squeeze", values[1], op.sizes([-1])), axis=axis)


def _product(op: Graph, step: Any, values: list[Any]) -> Node:
    summed, shared = step.params["dimension_numbers"]
    ranks = [each.aval.ndim for each in step.invars]
    if ranks == [2, 2] and len(summed[0]) == 1 and not shared[0]:
        return op("Gemm", *values, transA=1 - summed[0][0], transB=summed[1][0])
    left, right = (
        list(string.ascii_lowercase[: ranks[0]]),
        list(string.ascii_lowercase[-ranks[1] :]),
    )
    for ours, theirs in (*zip(*summed, strict=True), *zip(*shared, strict=True)):
        right[theirs] = left[ours]
    kept = [left[axis] for axis in shared[0]] + [
        x for x in left + right if (x in left) != (x in right)
    ]
    return op("Einsum", *values, equation=f"{''.join(left)},{''.join(right)}->{''.join(kept)}")


def _convolution(op: Graph, params: Any, values: list[Any]) -> Node:
    layout = params["dimension_numbers"]
    features = op(
        "Conv",
        op("Transpose", values[0], perm=layout.lhs_spec),
        op("Transpose", values[1], perm=layout.rhs_spec),
        strides=params["window_strides"],
        dilations=params["rhs_dilation"],
        pads=np.ravel(params["padding"], "F").tolist(),
        group=params["feature_group_count"],
    )
    return op("Transpose", features, perm=np.argsort(layout.out_spec).tolist())


def _pool(op: Graph, step: Any, x: Any) -> Node | None:
    """Only over the axes after the batch and the channels."""
    params = step.params
    window, strides, padding = (
        params["window_dimensions"],
        params["window_strides"],
        params["padding"],
    )
    plain = {*window[:2], *strides[:2], *params["base_dilation"], *params["window_dilation"]}
    if len(window) < 3 or plain != {1} or np.any(padding[:2]):
        return None
    pads = np.ravel(padding[2:], "F").tolist()
    shape = {"kernel_shape": window[2:], "strides": strides[2:], "pads": pads}
    if step.primitive.name == "reduce_window_max":
        return op("MaxPool", x, **shape)
    return op(
        "Mul", op("AveragePool", x, count_include_pad=1, **shape), np.float32(np.prod(window))
    )
