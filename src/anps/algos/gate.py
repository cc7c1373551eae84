"""Gates, which decide when the behaviour policy becomes the target."""

from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback
from jaxtyping import Array, Bool, Float, Int, UInt8

from anps.algos.protocol import Metrics
from anps.errors import describe
from anps.maths.shares import of_first_device, only_once
from anps.settings.on_policy import SVPPOSettings
from anps.settings.values import Plugin

_FAILURE_BYTES = 1024


class GateState(NamedTuple):
    held: Int[Array, ""]
    """Rounds since the last commit."""
    calm: Int[Array, ""]
    """Calm rounds in a row."""


class Verdict(NamedTuple):
    """The gate's decision, with its reasons, under the names that the metrics give them."""

    commit: Bool[Array, ""]
    commit_settled: Bool[Array, ""]
    commit_forced: Bool[Array, ""]
    held_rounds: Int[Array, ""]
    failure: UInt8[Array, " text"] | None
    """Of a user's gate. Raising inside compiled code would leave other devices waiting."""

    def metrics(self) -> Metrics:
        return {name: x for name, x in self._asdict().items() if x is not None}


def initial_gate() -> GateState:
    return GateState(jnp.int32(0), jnp.int32(0))


def value_difference(
    before: Float[Array, "*batch"], after: Float[Array, "*batch"], targets: Float[Array, "*batch"]
) -> Float[Array, ""]:
    """mean |V_after − V_before| / mean |y|."""
    return jnp.abs(after - before).mean() / jnp.maximum(jnp.abs(targets).mean(), 1e-30)


def value_drift(
    earlier: Float[Array, "*batch"], values: Float[Array, "*batch"], targets: Float[Array, "*batch"]
) -> Float[Array, ""]:
    """The correlation of the critic's last move with the next that fresh data asks of it.

    A critic that is catching up is asked to go on the same way. One that only jitters about its
    goal is asked to come back, whatever the size of the rewards, the steps or the ratios.
    """
    moved, asked = values - earlier, targets - values
    lengths = jnp.linalg.norm(moved) * jnp.linalg.norm(asked)
    return (moved * asked).sum() / jnp.maximum(lengths, 1e-30)


def ask_gate(
    state: GateState, metrics: Metrics, progress: Float[Array, ""], settings: SVPPOSettings
) -> tuple[GateState, Verdict]:
    # Unlike machines may round differently, and all must commit in the same round.
    metrics, held = of_first_device(metrics), state.held + 1
    calm = jnp.where(_is_calm(metrics, settings), state.calm + 1, 0)
    settled = forced = jnp.bool_(False)
    failure = None
    if isinstance(settings.gate, Plugin):
        figures = metrics | {"held_rounds": held, "progress": progress}
        ask = partial(_ask_own, settings.gate)
        commit, failure = only_once(partial(io_callback, ask, _answer(False), figures))
    elif settings.gate == "static":
        commit = held >= settings.commit_every
    else:
        has_strayed = metrics["overlap"] < settings.min_overlap
        settled = (calm >= settings.patience) & ~has_strayed
        forced = ~settled & (has_strayed | (held >= settings.max_hold))
        commit = settled | forced
    state = GateState(jnp.where(commit, 0, held), jnp.where(commit, 0, calm))
    return state, Verdict(commit, settled, forced, held, failure)


def _is_calm(metrics: Metrics, settings: SVPPOSettings) -> Bool[Array, ""]:
    if settings.calm_by == "threshold":
        return metrics["value_difference"] < settings.value_threshold
    return metrics["value_drift"] <= 0


def _ask_own(gate: Plugin, figures: Metrics) -> tuple[np.bool_, np.ndarray]:
    """On the host, so that a user's gate is ordinary Python."""
    try:
        answer = gate.code(SimpleNamespace(**{name: x.item() for name, x in figures.items()}))
        if answer in (True, False):
            return _answer(answer)
    except Exception as error:
        return _answer(False, f"The gate {gate} raised {describe(error)}.")
    return _answer(False, f"The gate {gate} returned {answer!r}, not True or False.")


def _answer(commit: bool, failure: str = "") -> tuple[np.bool_, np.ndarray]:
    text = failure.encode(errors="replace")[:_FAILURE_BYTES].ljust(_FAILURE_BYTES, b"\0")
    return np.bool_(commit), np.frombuffer(text, np.uint8)
