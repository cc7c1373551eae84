"""Brax and MuJoCo Playground, on the real libraries."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from brax import envs
from numpy.testing import assert_allclose
from support import ROUND, SMALL, StopAt, rollouts, same_trees

import anps
from anps.envs.lanes import vmap_in_lanes
from anps.envs.lookup import find
from anps.envs.restarts import restart_ended
from anps.training.compiled import jit

pytestmark = pytest.mark.filterwarnings("ignore:Brax System")


class Drifter(envs.Env):
    """Shows where it started and its time, and falls once its start plus its time passes 3."""

    observation_size, action_size, backend = 2, 1, "positional"

    def reset(self, rng):
        seen = jnp.stack([jax.random.uniform(rng, maxval=2), 0.0])
        return envs.State(None, {"state": seen, "privileged_state": seen * 0}, 0.0, 0.0)

    def step(self, state, action):
        seen = state.obs["state"] + jnp.array([0.0, 1.0])
        done = (seen.sum() > 3).astype(float)
        return state.replace(obs=state.obs | {"state": seen}, reward=-(action[0] ** 2), done=done)


def test_ends_are_told_apart_and_keep_their_last_observation():
    ((rollout, _),) = rollouts(Drifter(), 1, 30, 20, {"episode_length": 2})
    start, time = np.moveaxis(rollout.next_observation, -1, 0)
    assert (start == rollout.observation[..., 0]).all()
    assert (rollout.truncated == (time == 2)).all()
    assert (rollout.terminated == (start + time > 3)).all()
    assert 0 < rollout.terminated.sum() < rollout.truncated.sum()


@pytest.mark.parametrize("name", ["brax/inverted_pendulum", "playground/PendulumSwingup"])
def test_ten_episodes_have_ten_starts_and_true_final_observations(name):
    ((rollout, episodes),) = rollouts(name, 1, 20, 1, {"episode_length": 2})
    assert rollout.truncated[:, 0].tolist() == [False, True] * 10
    assert not rollout.terminated.any()
    assert episodes["behaviour_length"] == 2
    assert len(np.unique(rollout.observation[::2], axis=0)) == 10
    assert (rollout.next_observation[::2] == rollout.observation[1::2]).all()
    assert (rollout.next_observation[1:-1:2] != rollout.observation[2::2]).any(axis=-1).all()


def test_the_physics_is_braxs_own():
    ours = find("brax/hopper", {}).env
    theirs = envs.get_environment("hopper", backend="positional")
    keys = jax.random.split(jax.random.PRNGKey(0), 64)
    actions = jax.random.uniform(keys[0], (64, 3), minval=-1)
    state = jax.jit(jax.vmap(theirs.reset))(keys)
    steps = jit(ours._step), jax.jit(jax.vmap(theirs.step))
    for _ in range(30):  # Long enough to land.
        result, state = (step(state, actions) for step in steps)
        assert_allclose(result.obs, state.obs, atol=5e-3)
        assert_allclose(result.reward, state.reward, atol=5e-3)


def _scanned(x, y):
    carry, rows = jax.lax.scan(lambda c, row: (c * y[0] + row, c.sum()), 1.0 + y, x, reverse=True)
    return carry, rows


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (x @ y, x.T @ x, jnp.einsum("ij,ik->ijk", x, x), y @ np.ones((3, 2))),
        lambda x, y: (jnp.cross(x, y), jnp.stack([y, np.ones(3)], 1), x.reshape(2, 6).sum(0)),
        lambda x, y: (x[np.array([3, 0])], x[y.argmax()], jnp.tile(x, (9, 1)).sum()),
        lambda x, y: (jax.ops.segment_sum(x, np.array([1, 0, 1, 1]), 2), x.at[y.argmin()].add(1)),
        lambda x, y: (jnp.where(x > 0, 2, y), jnp.clip(y, 0, 1), jax.nn.relu(x), jnp.ones(2)),
        lambda x, y: (jax.lax.cond(y[0] > 0, jnp.sin, jnp.cos, x), jnp.linalg.solve(x[:3], y)),
        lambda x, y: jax.random.normal(jax.random.key((9 * y[0]).astype(int)), (2,)),
        _scanned,
        lambda x, y: jax.lax.scan(lambda c, _: (jnp.stack([c]).sum() / 2, None), y[0], None, 9),
    ],
)
def test_lanes_equal_vmap(function):
    random = np.random.default_rng(0)
    arguments = [random.normal(size=shape).astype(np.float32) for shape in [(100, 4, 3), (100, 3)]]
    results = jit(vmap_in_lanes(function))(*arguments), jax.vmap(function)(*arguments)
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-3, atol=1e-5, strict=True), *results)


@pytest.mark.parametrize("share", [0, 0.1, 0.7, 1])
def test_exactly_the_ended_environments_restart(share):
    ended, keys = np.random.default_rng(0).random(50) < share, jnp.arange(50)
    result = restart_ended(lambda keys: keys + 100, keys, jnp.array(ended), -keys)
    assert (result == np.where(ended, keys + 100, -keys)).all()


def test_a_stopped_run_resumes_exactly(tmp_path):
    env, settings = Drifter(), SMALL | {"steps": 4 * ROUND, "eval_every": ROUND}
    whole = anps.train(env, **settings)
    with pytest.raises(KeyboardInterrupt):
        anps.train(env, out=tmp_path, callback=StopAt(2 * ROUND), **settings)
    assert same_trees(anps.resume(tmp_path, env=env).policy.agent, whole.policy.agent)


def test_braxs_own_wrappers_are_refused():
    with pytest.raises(anps.UsageError, match="get_environment"):
        anps.train(envs.create("fast"))
