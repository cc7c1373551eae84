"""The format version, and the safetensors layout that policies and checkpoints share."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from jaxtyping import PyTree

from anps.errors import UsageError

FORMAT_VERSION = 1


def require_known_format(version: Any, name: str) -> None:
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise UsageError(
            f"{name} has format version {version}, and this anps reads up to {FORMAT_VERSION}. "
            "Upgrade anps to open it."
        )


def pack(tree: PyTree, header: Mapping[str, Any], extra: Mapping[str, np.ndarray] = {}) -> bytes:
    """Each array under its path in `tree`, with `header` as JSON in the metadata."""
    arrays = {_name(path): _plain(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}
    metadata = {"anps": json.dumps({"format_version": FORMAT_VERSION, **header})}
    return safetensors.numpy.save(arrays | dict(extra), metadata)


@contextmanager
def unpacked(content: bytes, name: str) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """A file's header and arrays. Failing to make sense of them is reported as damage."""
    try:
        arrays = safetensors.numpy.load(content)
        # safetensors gives metadata only for files on disk; its place is fixed by the format.
        size = int.from_bytes(content[:8], "little")
        header = json.loads(json.loads(content[8 : 8 + size])["__metadata__"]["anps"])
        require_known_format(header["format_version"], name)
        yield header, arrays
    except UsageError:
        raise
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UsageError(
            f"{name} is cut short, damaged or not written by anps ({error})."
        ) from error


def fill(template: PyTree, arrays: Mapping[str, np.ndarray], name: str) -> PyTree:
    """A tree shaped like `template`, holding the saved arrays."""

    def restore(path: Any, like: Any) -> Any:
        saved: Any = arrays.get(_name(path))
        if saved is not None and _is_key(like):
            saved = jax.random.wrap_key_data(saved)
        if saved is None or (saved.shape, saved.dtype) != (like.shape, like.dtype):
            raise UsageError(
                f"{name} does not fit these settings and this environment: '{_name(path)}' "
                "differs. Undo any change to the network's size, num_envs or the spaces."
            )
        return saved

    return jax.device_put(jax.tree.map_with_path(restore, template))


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _plain(leaf: Any) -> np.ndarray:
    return np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf, order="C")
