"""A policy as one ONNX file, with its normaliser and its action scaling inside."""

import importlib.util
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from anps.envs.actions import leaves_decoder
from anps.envs.masks import observed_masks
from anps.envs.observations import joined
from anps.envs.spaces import MASK_KEY, Leaf, storage_dtype
from anps.errors import UsageError, missing_extra
from anps.runs.store import Folder, PathLike
from anps.training.policy import Policy, act_with_state, require_policy, value_with_state


def export(policy: Policy, out: PathLike) -> dict[str, dict[str, str]]:
    """Write `policy` to the ONNX file `out`. Returns its inputs' and outputs' types by name."""
    out = Path(out).expanduser()
    require_policy(policy, "export")
    if out.suffix != ".onnx":
        raise UsageError(f"The file is an ONNX model, so name it {out.stem or 'policy'}.onnx.")
    if not importlib.util.find_spec("onnx"):
        raise missing_extra("Exporting", "onnx")
    from anps.shipping.onnx_graph import ports_of

    model = _model(policy)
    Folder(out.parent).write(out.name, model.SerializeToString())
    return {"inputs": ports_of(model.graph.input), "outputs": ports_of(model.graph.output)}


def _model(policy: Policy) -> Any:
    from anps.shipping.onnx_graph import BATCH, Graph
    from anps.shipping.onnx_rules import translate

    spaces, agent, graph = policy.spaces, policy.agent, Graph()
    observed = _names("observation", spaces.observed)
    inputs: dict[str, Any] = {
        name: ((BATCH, *leaf.shape), np.int64 if _is_whole(leaf) else np.float32)
        for name, leaf in observed.items()
    }
    if spaces.mask_source in ("info", "method"):
        inputs[MASK_KEY] = ((BATCH, sum(spaces.choices)), bool)
    if policy.state_size:
        inputs["state"] = ((BATCH, policy.state_size), np.float32)

    def act(*arrays: Any) -> list[Any]:
        given = dict(zip(inputs, arrays, strict=True))
        parts, mask = [given[name] for name in observed], given.get(MASK_KEY)
        if spaces.mask_source == "observation":
            mask = observed_masks(parts, spaces)
        seen = joined(parts, mask), given.get("state")
        actions, state = act_with_state(agent, *seen)
        return [*leaves_decoder(spaces)(actions), state, value_with_state(agent, *seen)]

    results = iter(translate(graph, act, inputs))
    for name, leaf in _names("action", spaces.acted).items():
        action = graph.cast(next(results), leaf.space.dtype)
        if isinstance(leaf.space, Box) and leaf.space.dtype == np.float64:
            # Rounding to 32 bits may have crossed a bound.
            action = graph("Min", graph("Max", action, leaf.space.low), leaf.space.high)
        graph.output(name, action, leaf.space.dtype, (BATCH, *leaf.shape))
    if policy.state_size:
        graph.output("next_state", next(results), np.float32, (BATCH, policy.state_size))
    graph.output("value", next(results), np.float32, (BATCH,))
    return graph.model(producer_name="anps", producer_version=metadata.version("anps"))


def _names(whole: str, leaves: list[Leaf]) -> dict[str, Leaf]:
    named = {".".join([whole, *map(str, leaf.path)]): leaf for leaf in leaves}
    if len(named) < len(leaves):
        raise UsageError(f"Two parts of the {whole} would have the same name. Rename a key.")
    return named


def _is_whole(leaf: Leaf) -> bool:
    return storage_dtype(leaf.space) == np.int32
