"""How training code is compiled, and called with the least overhead."""

import gc
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
from jaxlib import xla_client
from jaxtyping import PyTree

from anps.machine import has_accelerator
from anps.training.packed import Packed, packed, unpacked

# Set for each function rather than globally, so the importing program is left as it was.
_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # This pass would remove the barriers that `stored` sets, before fusion has met them.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}
jit_side_by_side = partial(jax.jit, compiler_options=_OPTIONS)
"""For code with independent networks that are large enough to be worth a core each."""
# This schedule leaves XLA less to hand to other threads, which costs more than a small step takes.
_IN_TURN = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}
jit = partial(jax.jit, compiler_options=_OPTIONS | _IN_TURN)
jit_once = partial(jax.jit, compiler_options=_OPTIONS | {"xla_backend_optimization_level": 0})
"""For code that takes longer to optimise than to run."""
_LARGEST_MOVED = 500_000


def make_room(share: float = 0.6) -> None:
    """Drop compiled code once the process has used this share of Linux's memory mappings.

    A program takes up to thousands of them, and running out, as a long study would, is a crash.
    """
    with suppress(OSError):
        limit = int(Path("/proc/sys/vm/max_map_count").read_text())
        if Path("/proc/self/maps").read_bytes().count(b"\n") > share * limit:
            jax.clear_caches()
            gc.collect()


def bind(function: Callable[..., Any], first: PyTree, device: Any = None) -> Callable[..., Any]:
    """Compiled `function` with its first argument fixed, and packed once for all calls."""
    return partial(_on_packed(function), ready_to_act(jax.device_put(packed(first), device)))


def ready_to_act(agent: Packed) -> Packed:
    """Moved off an accelerator if it is small, since the CPU answers before a call gets there."""
    if not has_accelerator() or sum(x.size for x in agent.arrays) > _LARGEST_MOVED:
        return agent
    return jax.device_put(jax.device_get(agent), _synchronous_cpu())


def device_for_single_calls() -> Any:
    """The one that answers a small call soonest.

    JAX's own CPU device hands each call to another thread, which takes five times as long as a
    small network does, unless the whole process has been set otherwise.
    """
    return None if has_accelerator() else _synchronous_cpu()


@cache
def _synchronous_cpu() -> Any:
    client: Any = xla_client.make_cpu_client(asynchronous=False)
    return client.local_devices()[0]


@cache
def _on_packed(function: Callable[..., Any]) -> Callable[..., Any]:
    return jit(lambda first, *rest: function(unpacked(first), *rest))
