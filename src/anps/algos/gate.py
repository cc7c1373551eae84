"""Gates, which decide when the behaviour policy becomes the target."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from anps.settings.algorithms import SVPPOSettings


class GateState(NamedTuple):
    held: Int[Array, ""]
    """Rounds since the last commit."""
    calm: Int[Array, ""]
    """Rounds in a row with a value difference under the threshold."""


class Verdict(NamedTuple):
    """The gate's decision, with its reasons, under the names that the metrics give them."""

    commit: Bool[Array, ""]
    commit_settled: Bool[Array, ""]
    commit_forced: Bool[Array, ""]
    held_rounds: Int[Array, ""]


def initial_gate() -> GateState:
    return GateState(jnp.int32(0), jnp.int32(0))


def value_difference(
    before: Float[Array, "*batch"], after: Float[Array, "*batch"], targets: Float[Array, "*batch"]
) -> Float[Array, ""]:
    """mean |V_after − V_before| / mean |y|."""
    return jnp.abs(after - before).mean() / jnp.maximum(jnp.abs(targets).mean(), 1e-30)


def ask_gate(
    state: GateState, difference: Float[Array, ""], settings: SVPPOSettings
) -> tuple[GateState, Verdict]:
    held = state.held + 1
    calm = jnp.where(difference < settings.value_threshold, state.calm + 1, 0)
    if settings.gate == "static":
        settled = forced = jnp.bool_(False)
        commit = held >= settings.commit_every
    else:
        settled = calm >= settings.patience
        forced = ~settled & (held >= settings.max_hold)
        commit = settled | forced
    state = GateState(jnp.where(commit, 0, held), jnp.where(commit, 0, calm))
    return state, Verdict(commit, settled, forced, held)
