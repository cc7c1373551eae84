"""Making this process one of the hosts of a run."""

import logging
from typing import Any

from anps.errors import UsageError
from anps.settings.resolve import tidy
from anps.settings.run import HostSettings

_SILENT_SECONDS = 30
_STARTING_SECONDS = 300


def join_hosts(hosts: Any = None, host_index: Any = None, coordinator: str | None = None) -> None:
    """Call it on every host before anything uses JAX, and then `train` or `resume` on each.

    `coordinator` is the HOST:PORT at which host 0 listens. Under a scheduler that JAX knows, such
    as Slurm, give nothing.
    """
    given = {"hosts": hosts, "host_index": host_index, "coordinator": coordinator}
    it = HostSettings.parse(tidy(given))
    if it.hosts and it.host_index is not None and it.host_index >= it.hosts:
        raise UsageError(f"host_index counts from 0, so it must be under hosts, {it.hosts}.")
    import jax

    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    logging.getLogger("anps").info("Waiting for the other hosts.")
    try:
        jax.distributed.initialize(
            it.coordinator,
            it.hosts,
            it.host_index,
            # Given one, it listens there alone, and not on every network interface.
            coordinator_bind_address=it.coordinator,
            initialization_timeout=_STARTING_SECONDS,
            heartbeat_timeout_seconds=_SILENT_SECONDS,
            shutdown_timeout_seconds=_SILENT_SECONDS,
        )
    except ValueError as error:
        raise UsageError(
            "Found no scheduler that says where the other hosts are. Give hosts, host_index and "
            "coordinator."
        ) from error
    except RuntimeError as error:
        place = it.coordinator or "the scheduler's address"
        raise UsageError(
            f"Can't join the hosts at {place}, which may be in use: {error}"
        ) from error
