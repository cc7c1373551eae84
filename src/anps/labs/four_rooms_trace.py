"""One training run on Four Rooms, with the exact truth about each of its rounds."""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from scipy.special import softmax

from anps.algos.protocol import Metrics, Wrapped, Wrapper
from anps.algos.registry import algorithm_for
from anps.envs.four_rooms import FourRooms
from anps.envs.protocols import Transition
from anps.exact import MDP, improvement
from anps.runs.plan import Plan
from anps.runs.process import raise_if_interrupted
from anps.training.collector import Columns, joined
from anps.training.driver import Driver

PerRound = Float[np.ndarray, " rounds"]
PerState = Float[np.ndarray, "rounds states"]


class Trace(NamedTuple):
    """Each round as it ended. The figures about a commit are NaN in rounds without one."""

    steps: PerRound
    commit: Bool[np.ndarray, " rounds"]
    start_value: PerRound
    """Of the deployed policy, sampling its actions."""
    true_values: PerState
    """Of the policy whose values the critic was learning in that round."""
    predicted_values: PerState
    visits: PerState
    gain: PerRound
    """The change in the start value."""
    bound: PerRound
    distance: PerRound
    estimated_distance: PerRound
    """By the monitor that any environment can have, if it was on."""


def trace(plan: Plan, env: FourRooms) -> Trace:
    chunks = []
    with Driver(
        plan.config, plan.source, _Tabulating(algorithm_for(plan.config.algorithm), env)
    ) as driver:
        for chunk in driver.run(driver.initial_state(), 0):
            chunks.append(chunk.metrics)
            raise_if_interrupted()
    return _explain(joined(chunks), env.model(plan.config.values()["gamma"]))


class _Tabulating(Wrapper):
    """Adds the policies and the critic on every state, and the visits, to each round's metrics."""

    env: FourRooms = eqx.field(static=True)

    def update(
        self, state: Wrapped, rollout: Transition, progress: Float[Array, ""], key: PRNGKeyArray
    ) -> tuple[Wrapped, Metrics]:
        inner, metrics = self.inner.update(state.inner, rollout, progress, key)
        images = self.env.observe(np.arange(len(self.env.cells)))
        old, new = (self.inner.deployed(x, finished=False) for x in (state.inner, inner))
        tables: dict[str, Any] = {
            "old_logits": old.policy(images)[0],
            "new_logits": new.policy(images)[0],
            "critic": self.inner.behaviour(inner).value(images),
        }
        counts = jnp.zeros(tables["new_logits"].shape, jnp.int32)
        tables["counts"] = counts.at[self.env.locate(rollout.observation), rollout.action].add(1)
        return Wrapped(inner, state.own), metrics | tables


def _explain(columns: Columns, mdp: MDP) -> Trace:
    old, new = (softmax(columns[name].astype(float), -1) for name in ("old_logits", "new_logits"))
    commits = columns.get("commit", np.ones(len(old), bool))
    critics = columns["critic"] * ~mdp.is_terminal
    gain, bound, distance = np.full((3, len(old)), np.nan)
    for at in np.flatnonzero(commits):
        # The action values that a state-value critic implies, one true step ahead.
        q = mdp.rewards + mdp.gamma * mdp.transitions @ critics[at]
        step = improvement(
            mdp, old[at], new[at], q, columns["counts"][at] / columns["counts"][at].sum()
        )
        gain[at], bound[at] = step.horizon * step.actual, step.horizon * step.bound
        distance[at] = step.mismatch
    # The monitor reports a round later, once the new policy has made a rollout.
    estimates = columns.get("occupancy_distance", np.full(len(old), np.nan))
    return Trace(
        steps=columns["steps"],
        commit=commits,
        start_value=np.array([mdp.start_value(policy) for policy in new]),
        true_values=np.array([mdp.values(policy) for policy in old]),
        predicted_values=critics,
        visits=columns["counts"].sum(axis=-1),
        gain=gain,
        bound=bound,
        distance=distance,
        estimated_distance=np.array([*estimates[1:], np.nan]),
    )
