import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from numpy.testing import assert_allclose
from support import same_trees, states_by_round
from toy_envs import BrightSide

from anps.algos.gate import ask_gate, initial_gate, value_difference, value_drift
from anps.algos.registry import algorithm_for
from anps.algos.rollouts import critique
from anps.algos.sv_ppo import _estimates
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


def verdicts(drifts, overlaps=None, **settings):
    state, letters = initial_gate(), ""
    for drift, overlap in zip(drifts, overlaps or [1] * len(drifts), strict=True):
        metrics = {"value_drift": drift, "value_difference": abs(drift), "overlap": overlap}
        state, verdict = ask_gate(state, jax.device_put(metrics), 0.0, SVPPOSettings(**settings))
        reason = "S" if verdict.commit_settled else "F" if verdict.commit_forced else "C"
        letters += reason if verdict.commit else "."
    return letters


def test_the_static_gate_ignores_the_values():
    assert verdicts([0, 0, 0, 1, 1, 1, 0], gate="static", commit_every=3) == "..C..C."


def test_the_dynamic_gate_needs_calm_rounds_in_a_row():
    assert verdicts([-1, 0.1, -1, -1, -1, 0, -1], patience=2) == "...S.S."
    assert (
        verdicts([0.1, -1, 0.1, 0.1], patience=2, calm_by="threshold", value_threshold=0.5)
        == "...S"
    )


def test_the_dynamic_gate_forces_a_commit():
    assert verdicts([1, 0, 1, 1, 0, 0], patience=2, max_hold=3) == "..F..S"


def test_values_never_count_as_settled_once_the_overlap_is_low():
    assert verdicts([-1, -1, 1, 1], [1, 0.5, 1, 0.5], patience=2) == ".F.F"


@pytest.mark.parametrize("rate", [0.01, 0.3])
@pytest.mark.parametrize(("scale", "overlap"), [(1, 1), (1e4, 1), (1, 1e-3)])
def test_drift_tells_catching_up_from_jitter_at_any_scale(rate, scale, overlap):
    """Running means of noisy targets, whose true values are all 1."""
    random, values, drifts = np.random.default_rng(0), np.zeros(20_000), []
    earlier = values
    for _ in range(round(8 / rate)):
        asked = 1 + random.normal(size=values.shape) - values
        drifts.append(
            value_drift(*(scale * x for x in (earlier, values, values + overlap * asked)))
        )
        earlier, values = values, values + rate * asked
    assert min(drifts[1 : round(1 / rate)]) > 0.05
    # Once the means are stationary, the correlation is −rate / 2.
    assert np.mean(drifts[-round(2 / rate) :]) == pytest.approx(-rate / 2, rel=0.25)


@pytest.mark.parametrize("adapts", [False, True])
def test_lambda_makes_up_for_the_overlap(adapts):
    """With ρ = 0.8 throughout, the trace is λ·ρ, or else λ itself."""
    settings = SVPPOSettings(gamma=1, gae_lambda=0.5, adapt_lambda=adapts)
    zeros, ones = jnp.zeros((2, 1)), jnp.ones((2, 1))
    rollout = Transition(None, None, None, None, zeros > 0, zeros > 0, None)
    advantages, targets = _estimates(zeros, ones, 0.8 * ones, rollout, settings)
    assert_allclose(advantages.ravel(), [1.5, 1])
    assert_allclose(targets.ravel(), [0.8 + 0.8 * (0.5 if adapts else 0.4), 0.8], rtol=1e-6)


def test_value_difference():
    before, after, targets = jnp.array([[1.0, 2.0], [2.0, -1.0], [-10.0, 30.0]])
    assert value_difference(before, after, targets) == pytest.approx(0.1)
    assert value_difference(*jnp.zeros((3, 2))) == 0


def test_the_paper_preset_and_each_of_its_settings_change_what_is_learned():
    def losses(**settings):
        _, chunks = states_by_round("CartPole-v1", 3, commit_every=3, **settings)
        return float(chunks[-1].metrics["policy_loss"][0])

    changes = {"center_advantages": False, "trace_weight": "current", "adapt_lambda": False}
    assert losses(preset="paper") == losses(**changes)
    assert len({losses(), *(losses(**{name: x}) for name, x in changes.items())}) == 4
