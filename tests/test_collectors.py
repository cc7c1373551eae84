"""Whatever a suite does at the end of an episode, the algorithms see the same data."""

import subprocess
import sys
from functools import partial

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnax.wrappers.purerl import FlattenObservationWrapper
from numpy.testing import assert_allclose
from support import KEY, rollouts
from toy_device_envs import device_counter
from toy_envs import Counter

from anps.envs.lookup import find


def vector(mode, lengths=(3, 3), **options):
    makers = [partial(Counter, length, **options) for length in lengths]
    return SyncVectorEnv(makers, autoreset_mode=mode, copy=False)


SUITES = {
    "factory": lambda **options: partial(Counter, **options),
    "instance": Counter,
    # Same-step vectors keep a reference to the final observation, so it must not be reused.
    **{mode.name: partial(vector, mode) for mode in AutoresetMode if mode.name != "SAME_STEP"},
    "SAME_STEP": lambda **options: SyncVectorEnv(
        [lambda: gymnasium.wrappers.TransformObservation(Counter(**options), np.copy, None)] * 2,
        autoreset_mode=AutoresetMode.SAME_STEP,
    ),
    "gymnax": device_counter,
    "gymnax wrapper": lambda **options: FlattenObservationWrapper(device_counter(**options)),
}


@pytest.mark.parametrize("truncates", [False, True])
@pytest.mark.parametrize("suite", SUITES)
def test_the_data_holds_real_transitions_and_nothing_else(suite, truncates):
    for rollout, episodes in rollouts(SUITES[suite](truncates=truncates)):
        before, after = rollout.observation[..., 0], rollout.next_observation[..., 0]
        assert before.shape == (7, 2)
        assert set(zip(before.flat, after.flat, strict=True)) == {(0, 1), (1, 2), (2, 3)}
        assert (before[1:] == after[:-1] % 3).all()
        assert (rollout.reward == 1).all()
        assert (rollout.truncated == (after == 3) & truncates).all()
        assert (rollout.terminated == (after == 3) & (not truncates)).all()
        assert episodes["behaviour_return"] == episodes["behaviour_length"] == 3


def test_next_step_environments_that_reset_at_different_times():
    for rollout, _ in rollouts(vector(AutoresetMode.NEXT_STEP, lengths=(1, 5))):
        assert (rollout.next_observation == rollout.observation + 1).all()
        assert rollout.terminated[:, 0].all()


def test_the_reset_mode_is_each_instances_own():
    env = vector(AutoresetMode.NEXT_STEP)
    vector(AutoresetMode.SAME_STEP)  # Gymnasium 1.3 writes this into metadata that both share.
    rollout, _ = next(rollouts(env))
    assert (rollout.next_observation == rollout.observation + 1).all()


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
def test_gymnasiums_own_vector_cartpoles(mode):
    if mode == "async":
        env = AsyncVectorEnv([partial(gymnasium.make, "CartPole-v1")] * 2, context="spawn")
    else:
        env = gymnasium.make_vec("CartPole-v1", 2, vectorization_mode=mode)
    rollout, _ = next(rollouts(env, steps=200))
    env.close()
    position, velocity = rollout.observation[..., 0], rollout.observation[..., 1]
    assert rollout.terminated.sum() > 4
    assert_allclose(rollout.next_observation[..., 0], position + 0.02 * velocity, atol=1e-6)


@pytest.mark.parametrize("env", ["gymnax/Pendulum-v1", "Pendulum-v1"])
def test_pendulum_is_truncated_at_200_with_its_true_final_observation(env):
    rollout, _ = next(rollouts(env, steps=201))
    assert not rollout.terminated.any()
    assert np.argwhere(rollout.truncated)[:, 0].tolist() == [199, 199]

    (cos, sin, _), (next_cos, _, speed) = (
        rollout.observation[199].T,
        rollout.next_observation[199].T,
    )
    assert_allclose(next_cos, np.cos(np.arctan2(sin, cos) + 0.05 * speed), atol=1e-4)
    starts = np.concatenate([rollout.observation[0], rollout.observation[200]])
    assert len(np.unique(starts[:, 0])) == 4


@pytest.mark.parametrize("game", ["Breakout", "Asterix", "Freeway", "SpaceInvaders"])
def test_minatar_steps_as_gymnax_does_and_loses_nothing_as_bytes(game):
    import gymnax

    env, params = gymnax.make(f"{game}-MinAtar")
    adapter = find(f"gymnax/{game}-MinAtar", {}).env
    keys = jax.random.split(KEY, (60, 2))

    def both(state, keys):
        actions = jax.vmap(env.action_space(params).sample)(keys)
        theirs = jax.vmap(env.step, (0, 0, 0, None))(keys, state, actions, params)
        state, ours = adapter.step(keys, state, actions)
        expected = (*theirs[2:5], theirs[5]["final_observation"], theirs[0])
        return state, (ours[:5], expected)

    ours, theirs = jax.lax.scan(both, adapter.reset(keys[0])[0], keys)[1]
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(one, other)


def test_gymnax_loads_without_seaborn_and_can_still_use_it():
    script = """
import sys
from anps.envs.lookup import find
find("gymnax/Pong-misc", {})
assert "seaborn" not in sys.modules
from gymnax.environments.misc import pong
assert len(pong.sns.color_palette("cubehelix", 3)) == 3
"""
    subprocess.run([sys.executable, "-c", script], check=True)
