"""Stable Value PPO (Sandhu and Parr, arXiv 2605.05481).

The target policy π stands still. The behaviour policy β gathers data and improves against π's
value, which the critic thus learns where the *next* policy will go. When the gate opens, π ← β.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from anps.algos.clipped_step import Learner, improve, observe, start_learning
from anps.algos.gate import GateState, ask_gate, initial_gate, value_difference, value_drift
from anps.algos.protocol import Metrics
from anps.algos.rollouts import (
    PerStep,
    critique,
    log_probs_of,
    policy_distances,
    replayed,
    values_of,
)
from anps.envs.observations import blank
from anps.envs.protocols import Transition
from anps.envs.spaces import Spaces
from anps.maths.returns import gae, retrace_advantages, vtrace_targets
from anps.networks.agent import Agent
from anps.networks.kinds import build_agent
from anps.networks.memory import Hidden
from anps.settings.on_policy import SVPPOSettings

_DIFFERENCE_STRIDE = 8
# Neighbouring steps are alike, so more than this many tell little more about the drift.
_DRIFT_SAMPLES = 2048


class SVState(NamedTuple):
    learner: Learner
    """β, and the critic of π."""
    target: Agent
    """π: a whole copy, because sharing a normaliser or a torso would let it drift."""
    gate: GateState
    earlier: Agent
    """The learner's agent a round ago."""
    target_hidden: Hidden
    """π's own recurrent state in each environment, which β's cannot stand in for."""


class SVPPO(eqx.Module):
    settings: SVPPOSettings

    def init(self, spaces: Spaces, key: PRNGKeyArray) -> SVState:
        agent = build_agent(spaces, self.settings, key)
        memory = agent.blank_memory(blank(spaces, self.settings.num_envs))
        hidden = memory.hidden if memory else ()
        return SVState(start_learning(agent, self.settings), agent, initial_gate(), agent, hidden)

    def behaviour(self, state: SVState) -> Agent:
        return state.learner.agent

    def deployed(self, state: SVState, *, finished: bool) -> Agent:
        # A last commit, to the saved policy only, keeps what was learned since the previous one.
        return state.learner.agent if finished else state.target

    def update(
        self, state: SVState, rollout: Transition, progress: Float[Array, ""], key: PRNGKeyArray
    ) -> tuple[SVState, Metrics]:
        settings = self.settings
        improve_key, measure_key = jax.random.split(key)

        as_target, target_hidden = _as_the_target_saw_it(state, rollout)
        ratios = _target_ratios(state, as_target)
        values, residuals = critique(state.learner.agent, rollout, settings.gamma)
        advantages, targets = _estimates(values, residuals, ratios, rollout, settings)
        learner, metrics = improve(
            state.learner, rollout, advantages, targets, settings, progress, improve_key
        )
        # Unless the gate reads it, the difference is not worth a pass over the whole rollout.
        some = slice(None, None, 1 if settings.calm_by == "threshold" else _DIFFERENCE_STRIDE)
        after = values_of(learner.agent, _at(rollout, some))
        enough = slice(None, None, max(1, settings.round_steps // _DRIFT_SAMPLES))
        earlier = values_of(state.earlier, _at(rollout, enough))
        learner = observe(learner, rollout)

        metrics |= {
            "value_difference": value_difference(values[some], after, targets[some]),
            "value_drift": value_drift(earlier, values[enough], targets[enough]),
            "overlap": _overlap(ratios),
        }
        gate, verdict = ask_gate(state.gate, metrics, progress, settings)

        def commit() -> tuple[Agent, Metrics]:
            old, new = (state.target, as_target), (learner.agent, rollout)
            return learner.agent, policy_distances("commit", old, new, measure_key)

        def hold() -> tuple[Agent, Metrics]:
            return state.target, dict.fromkeys(jax.eval_shape(commit)[1], jnp.float32(jnp.nan))

        target, size = jax.lax.cond(verdict.commit, commit, hold)
        state = SVState(learner, target, gate, state.learner.agent, target_hidden)
        return state, metrics | verdict.metrics() | size


def _estimates(
    values: PerStep,
    residuals: PerStep,
    ratios: PerStep,
    rollout: Transition,
    settings: SVPPOSettings,
) -> tuple[PerStep, PerStep]:
    """β's advantages, and the critic's targets."""
    lam: Any = settings.gae_lambda
    if settings.adapt_lambda:
        lam = jnp.minimum(1.0, lam / jnp.maximum(_overlap(ratios), 1e-30))
    trace = (ratios, rollout.ended, settings.gamma, lam)
    targets = vtrace_targets(residuals, values, *trace, settings.rho_bar)
    if settings.trace_weight == "none":  # The advantage of following β for a while, and then π.
        return gae(residuals, rollout.ended, settings.gamma, settings.gae_lambda), targets
    return retrace_advantages(
        residuals, *trace, weigh_next=settings.trace_weight == "next"
    ), targets


def _at(rollout: Transition, times: slice) -> Transition:
    return jax.tree.map(lambda x: x[times], rollout)


def _overlap(ratios: PerStep) -> Float[Array, ""]:
    return jnp.minimum(1.0, ratios).mean()


def _as_the_target_saw_it(state: SVState, rollout: Transition) -> tuple[Transition, Hidden]:
    """A commit hands π the memory of β along with its weights."""
    if not state.target.is_recurrent:
        return rollout, ()
    pairs = zip(rollout.memory.hidden, state.target_hidden, strict=True)
    first = tuple(jnp.where(state.gate.held == 0, theirs[0], own) for theirs, own in pairs)
    return replayed(state.target, rollout, first)


def _target_ratios(state: SVState, rollout: Transition) -> PerStep:
    """ρ = π / β for the actions taken. Just after a commit the two are one policy."""
    return jax.lax.cond(
        state.gate.held == 0,
        lambda: jnp.ones_like(rollout.log_prob),
        lambda: jnp.exp(log_probs_of(state.target, rollout) - rollout.log_prob),
    )
