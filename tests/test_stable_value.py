import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from numpy.testing import assert_allclose
from support import same_trees, states_by_round
from toy_envs import BrightSide

from anps.algos.gate import ask_gate, initial_gate, value_difference
from anps.algos.registry import algorithm_for
from anps.algos.rollouts import critique
from anps.envs.protocols import Transition
from anps.envs.spaces import Spaces
from anps.networks.agent import Outputs
from anps.settings.on_policy import SVPPOSettings


@pytest.mark.parametrize("env", ["gymnax/CartPole-v1", "Pendulum-v1"])
def test_committing_every_round_is_ppo(env):
    _, ppo = states_by_round(env, 6, algo="ppo")
    _, stable = states_by_round(env, 6, algo="sv-ppo", commit_every=1)
    last = stable[-1].state.algorithm

    assert same_trees(last.target, last.learner.agent)
    for ours, theirs in zip(
        *map(jax.tree.leaves, (last.learner, ppo[-1].state.algorithm)), strict=True
    ):
        assert_allclose(ours, theirs, atol=1e-5, rtol=1e-4)
    for ours, theirs in zip(stable, ppo, strict=True):
        assert_allclose(ours.metrics["commit_kl"], theirs.metrics["step_kl"], rtol=0.01, atol=1e-7)


@pytest.mark.parametrize("env", ["Pendulum-v1", BrightSide], ids=["normaliser", "shared torso"])
def test_the_target_stands_still_between_commits(env):
    driver, chunks = states_by_round(env, 7, commit_every=3)
    encoder = driver.deployed(chunks[0].state, 1).encoders[0]
    probes = jax.random.uniform(jax.random.key(0), (8, *encoder.shape))

    def outputs(agent):
        return agent.policy(probes)[0]

    targets = [outputs(driver.deployed(chunk.state, 0)) for chunk in chunks]
    behaviours = [outputs(chunk.state.algorithm.learner.agent) for chunk in chunks]
    for now in range(1, 7):
        committed = (now + 1) % 3 == 0
        assert chunks[now].metrics["commit"][0] == committed
        assert np.array_equal(targets[now], targets[now - 1]) != committed
        assert np.array_equal(targets[now], behaviours[now]) == committed
        assert (chunks[now].metrics["overlap"][0] == 1) == (now % 3 == 0)
        assert np.isfinite(chunks[now].metrics["commit_kl"][0]) == committed


def test_the_last_commit_goes_to_the_saved_policy_alone():
    driver, chunks = states_by_round("Pendulum-v1", 2, commit_every=3)
    state = chunks[-1].state
    assert same_trees(state.algorithm.target, driver.initial_state().algorithm.target)
    assert same_trees(driver.deployed(state, 2), state.algorithm.learner.agent)


@pytest.mark.parametrize(("rho_bar", "expected"), [(1.0, 5 / 6), (np.inf, 0.9)])
def test_the_critic_reaches_the_fixed_point_of_vtrace(rho_bar, expected):
    """One step, with π = (0.9, 0.1), β = (0.5, 0.5) and rewards (1, 0)."""
    settings = SVPPOSettings(
        rho_bar=rho_bar, commit_every=10**6, gate="static", hidden=[8], minibatches=1
    )
    algorithm, key = algorithm_for(settings), jax.random.key(0)
    state = algorithm.init(Spaces(Discrete(1), Discrete(2)), key)
    head = jax.tree.map(jnp.zeros_like, state.target.network.policy_head)
    head = eqx.tree_at(lambda head: head.logits.bias, head, jnp.log(jnp.array([0.9, 0.1])))
    state = eqx.tree_at(lambda s: (s.target.network.policy_head, s.gate.held), state, (head, 1))
    start, action = jnp.zeros((2, 1), jnp.int32), jnp.array([[0], [1]])
    yes = jnp.ones((2, 1), bool)
    rollout = Transition(start, action, jnp.log(yes / 2), 1.0 - action, yes, ~yes, start)

    update = jax.jit(algorithm.update)
    for progress in np.linspace(0, 1, 300):
        state, _ = update(state, rollout, progress, key)
    assert state.learner.agent.value(start[0])[0] == pytest.approx(expected, abs=2e-3)


def test_a_truncated_step_bootstraps_from_where_it_really_ended():
    """A → B is cut by the time limit, then C follows; their values are 1, 10 and 100."""

    class Critic:
        def __call__(self, observations, memory):
            return Outputs(None, self.value(observations, memory), None)

        def value(self, observations, memory):
            return 10.0**observations

    a, b, c = 0, 1, 2
    no, cut = jnp.zeros((2, 1), bool), jnp.array([[True], [False]])
    zeros = jnp.zeros((2, 1))
    rollout = Transition(jnp.array([[a], [c]]), zeros, zeros, zeros, no, cut, jnp.array([[b], [c]]))
    values, residuals = critique(Critic(), rollout, 0.9)
    assert_allclose((values + residuals).ravel(), [9, 90], rtol=1e-6)


def verdicts(differences, **settings):
    state, letters = initial_gate(), ""
    for difference in differences:
        metrics = {"value_difference": jnp.float32(difference)}
        state, verdict = ask_gate(state, metrics, 0.0, SVPPOSettings(**settings))
        reason = "S" if verdict.commit_settled else "F" if verdict.commit_forced else "C"
        letters += reason if verdict.commit else "."
    return letters


def test_the_static_gate_ignores_the_values():
    assert verdicts([0, 0, 0, 1, 1, 1, 0], gate="static", commit_every=3) == "..C..C."


def test_the_dynamic_gate_needs_calm_rounds_in_a_row():
    assert verdicts([0, 1, 0, 0, 0, 0, 0], value_threshold=0.5, patience=2) == "...S.S."


def test_the_dynamic_gate_forces_a_commit():
    assert verdicts([1, 0, 1, 1, 0, 0], value_threshold=0.5, max_hold=3) == "..F..S"


def test_value_difference():
    before, after, targets = jnp.array([[1.0, 2.0], [2.0, -1.0], [-10.0, 30.0]])
    assert value_difference(before, after, targets) == pytest.approx(0.1)
    assert value_difference(*jnp.zeros((3, 2))) == 0


def test_the_paper_preset_and_each_of_its_settings_change_what_is_learned():
    def losses(**settings):
        _, chunks = states_by_round("gymnax/CartPole-v1", 3, commit_every=3, **settings)
        return float(chunks[-1].metrics["policy_loss"][0])

    printed = losses(preset="paper")
    assert printed == losses(center_advantages=False, trace_weight="current")
    assert len({printed, losses(), losses(center_advantages=False)}) == 3
