"""Spaces as JSON, with the arrays of their bounds kept apart."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple


def describe_space(space: Any, name: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Adds to `arrays`, under names that start with `name`."""
    if isinstance(space, Dict | Tuple):
        parts = space.values() if isinstance(space, Dict) else space
        described = [describe_space(x, f"{name}.{index}", arrays) for index, x in enumerate(parts)]
        keys = {"keys": list(space.keys())} if isinstance(space, Dict) else {}
        return {"kind": "Dict" if keys else "Tuple", "parts": described} | keys
    if isinstance(space, MultiBinary):
        return {"kind": "MultiBinary", "n": np.array(space.n).tolist()}
    if isinstance(space, Discrete):
        sizes = {"n": int(space.n), "start": int(space.start)}
        return {"kind": "Discrete", "dtype": str(space.dtype)} | sizes
    is_box = isinstance(space, Box)
    pair = [space.low, space.high] if is_box else [space.nvec, space.start]
    arrays[name] = np.array(pair, order="C")
    return {"kind": "Box" if is_box else "MultiDiscrete", "dtype": str(space.dtype)}


def read_space(entry: Mapping[str, Any], name: str, arrays: Mapping[str, np.ndarray]) -> Space:
    parts = [
        read_space(x, f"{name}.{index}", arrays) for index, x in enumerate(entry.get("parts", []))
    ]
    match entry["kind"]:
        case "Dict":  # JSON has turned any tuple among the keys into a list.
            keys = [tuple(key) if isinstance(key, list) else key for key in entry["keys"]]
            return Dict(list(zip(keys, parts, strict=True)))  # type: ignore[arg-type]
        case "Tuple":
            return Tuple(parts)
        case "MultiBinary":
            return MultiBinary(entry["n"])
        case "Discrete":
            return Discrete(entry["n"], start=entry["start"], dtype=entry["dtype"])
        case "MultiDiscrete":
            return MultiDiscrete(arrays[name][0], entry["dtype"], start=arrays[name][1])
    return Box(arrays[name][0, ...], arrays[name][1, ...], dtype=entry["dtype"])
