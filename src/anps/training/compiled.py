"""How training code is compiled, and called with the least overhead."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import jax
from jaxlib import xla_client
from jaxtyping import PyTree

# Set for each function rather than globally, so the importing program is left as it was.
_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # This pass would remove the barriers that `vmap_in_lanes` sets, before fusion has met them.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}
jit = partial(jax.jit, compiler_options=_OPTIONS)


def bind(function: Callable[..., Any], first: PyTree) -> Callable[..., Any]:
    """Compiled `function` with its first argument fixed.

    Flattening a network costs more than running it, so this does it once and not at each call.
    """
    leaves, structure = jax.tree.flatten(first)
    return partial(_on_leaves(function, structure), leaves)


def for_single_calls(tree: PyTree) -> PyTree:
    """`tree` on a device that answers a small call soonest.

    JAX's own CPU device hands each call to another thread, which takes five times as long as a
    small network does, unless the whole process has been set otherwise.
    """
    return jax.device_put(tree, _synchronous_cpu() if jax.default_backend() == "cpu" else None)


@cache
def _synchronous_cpu() -> Any:
    client: Any = xla_client.make_cpu_client(asynchronous=False)
    return client.local_devices()[0]


@lru_cache(maxsize=64)
def _on_leaves(function: Callable[..., Any], structure: Any) -> Callable[..., Any]:
    return jit(lambda leaves, *rest: function(structure.unflatten(leaves), *rest))
