"""Running one compiled function on several devices, which may belong to several hosts."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from anps.envs.protocols import Source
from anps.errors import UsageError
from anps.maths.shares import AXIS
from anps.settings.on_policy import PPOSettings
from anps.settings.resolve import Config
from anps.training.compiled import jit

Devices = tuple[Any, ...]


def devices_for(config: Config) -> Devices:
    every = tuple(jax.devices())
    return every if jax.distributed.is_initialized() else every[: config.run.devices or 1]


def require_divisible(config: Config, source: Source) -> None:
    """Raise unless the run's devices exist, and each can take an equal share of it."""
    settings, asked, count = config.algorithm, config.run.devices, len(devices_for(config))
    if asked not in (None, count):
        advice = "Leave it unset, since a run on several hosts uses them all."
        if not jax.distributed.is_initialized():
            advice = "Lower it. On a CPU, call anps.configure() before anything else uses JAX."
        raise UsageError(f"devices is {asked}, but JAX has {jax.device_count()}. {advice}")
    if count == 1:
        return
    if not isinstance(settings, PPOSettings):
        raise UsageError(
            f"{config.run.algo} trains on one device, since its updates are too small to divide. "
            "Use the others for more seeds."
        )
    if jax.process_count() > 1 and source.is_live:
        raise UsageError("On several hosts, pass a function that makes the environment.")
    if len(counts := {len(jax.local_devices(host)) for host in range(jax.process_count())}) > 1:
        raise UsageError(f"Each host needs as many devices as the rest, not {sorted(counts)}.")
    length = settings.sequence_length if settings.recurrent else 1
    minibatch = settings.round_steps // length // settings.minibatches
    if settings.num_envs % count:
        raise UsageError(f"num_envs is {settings.num_envs}, which {count} devices can't share.")
    if minibatch % count:
        raise UsageError(
            f"A minibatch holds {minibatch} {'sequences' if settings.recurrent else 'steps'}, "
            f"which {count} devices can't share. Change minibatches or rollout_steps."
        )


def spread(devices: Devices, compiled: Any, *static: Any) -> Callable[..., PyTree]:
    """`compiled` with its static arguments fixed, run by all of `devices` at once.

    It takes and gives this host's ordinary arrays, so nothing else need know of the devices.
    """
    if len(devices) == 1:
        return partial(compiled, *static)
    everywhere, program = sharded(devices, compiled.__wrapped__, static)
    local = [device for device in devices if device.process_index == jax.process_index()]

    def copied(x: Any) -> jax.Array:
        copies = [jax.device_put(x, device) for device in local]
        return jax.make_array_from_single_device_arrays(np.shape(x), everywhere, copies)

    def call(*arguments: PyTree) -> PyTree:
        results = jax.block_until_ready(program(*jax.tree.map(copied, arguments)))
        return jax.tree.map(lambda x: x.addressable_data(0), results)

    return call


@cache
def sharded(
    devices: Devices, function: Callable[..., PyTree], static: tuple
) -> tuple[NamedSharding, Any]:
    mesh, whole = Mesh(np.array(devices), (AXIS,)), PartitionSpec()
    on_each = jax.shard_map(
        partial(function, *static), mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False
    )
    return NamedSharding(mesh, whole), jit(on_each)
