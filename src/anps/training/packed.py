"""A tree of arrays in the form that costs a compiled call the least.

Walking an agent's modules takes Python longer than a small network takes to run, and each array
that goes in or comes out adds to the call.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

# A larger array takes longer to copy out of a bundle than to pass by itself.
_LARGEST_BUNDLED = 1024


class _Place(NamedTuple):
    array: int
    start: int | None
    """None if the leaf is the whole array."""
    shape: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class _Layout:
    """Equal layouts are one object, so comparing them is immediate."""

    structure: Any
    places: tuple[_Place, ...]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    arrays: list[Any]
    layout: _Layout = field(metadata={"static": True})


def packed(tree: PyTree) -> Packed:
    """Small leaves of one type are bundled into one array. In or outside compiled code."""
    leaves, structure = jax.tree.flatten(tree)
    library: Any = jnp if any(isinstance(x, jax.core.Tracer) for x in leaves) else np
    groups: dict[Any, list[Any]] = {}
    places, sizes = [], dict[Any, int]()
    for number, leaf in enumerate(leaves):
        form = jax.typeof(leaf)
        # A Python number would lose its weak type in a bundle, and a typed key fits in none.
        is_plain = isinstance(form.dtype, np.dtype) and not form.weak_type
        is_bundled = is_plain and form.size <= _LARGEST_BUNDLED
        name = form.dtype if is_bundled else number
        groups.setdefault(name, []).append(
            library.asarray(leaf, form.dtype).ravel() if is_bundled else leaf
        )
        start, sizes[name] = sizes.get(name, 0), sizes.get(name, 0) + form.size
        places.append(_Place([*groups].index(name), start if is_bundled else None, form.shape))
    arrays = [x[0] if len(x) == 1 else library.concatenate(x) for x in groups.values()]
    return Packed(arrays, _layout(structure, tuple(places)))


def unpacked(bundle: Packed) -> PyTree:
    """Outside compiled code, the small leaves come as NumPy arrays."""
    arrays, leaves = list(bundle.arrays), []
    for number, start, shape in bundle.layout.places:
        if start is None:
            leaves.append(arrays[number])
            continue
        if not isinstance(arrays[number], np.ndarray | jax.core.Tracer):
            arrays[number] = np.asarray(arrays[number])
        leaves.append(arrays[number][start : start + math.prod(shape)].reshape(shape))
    return bundle.layout.structure.unflatten(leaves)


@lru_cache(maxsize=1024)
def _layout(structure: Any, places: tuple[_Place, ...]) -> _Layout:
    return _Layout(structure, places)
