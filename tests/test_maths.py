import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from anps.maths.losses import clipped_loss, standardize_advantages
from anps.maths.shuffle import permutations
from anps.maths.statistics import episode_sums, initial_moments, standardize, update_moments


@pytest.mark.parametrize(
    ("ratio", "advantage", "loss", "slope"),
    [(1.5, 2, -2.4, 0), (0.5, 2, -1, -2), (1.5, -2, 3, 2), (0.5, -2, 1.6, 0), (1.1, 2, -2.2, -2)],
)
def test_clipped_loss(ratio, advantage, loss, slope):
    actual = jax.value_and_grad(clipped_loss)(jnp.float32(ratio), jnp.float32(advantage), 0.2)
    assert_allclose(actual, (loss, slope), rtol=1e-6)


def test_advantages_keep_their_signs_unless_centred():
    advantages = jnp.array([1.0, 5.0])
    assert_allclose(standardize_advantages(advantages, center=True), [-1, 1])
    assert_allclose(standardize_advantages(advantages, center=False), [0.5, 2.5])


def test_equal_advantages_are_not_blown_up():
    assert np.abs(standardize_advantages(jnp.full(1000, 0.1), center=True)).max() < 0.01


@given(st.integers(0, 1000), st.sampled_from([0, 1000]))
def test_running_moments_equal_those_of_all_the_data(seed, offset):
    data = np.random.default_rng(seed).normal(offset, [1, 5], (60, 2)).astype(np.float32)
    moments = initial_moments((2,))
    for batch in np.split(data, [1, 20]):
        moments = update_moments(moments, jnp.asarray(batch))
    assert_allclose(moments.mean, data.mean(0, np.float64), rtol=1e-6, atol=1e-5)
    assert_allclose(moments.variance, data.var(0, np.float64), rtol=1e-3)


def test_a_constant_standardizes_to_zero():
    moments, batch = initial_moments((1,)), jnp.full((1000, 1), 1000.1)
    for _ in range(3):
        moments = update_moments(moments, batch)
        assert not standardize(moments, batch).any()


@pytest.mark.parametrize("xp", [np, jnp])
def test_episode_sums(xp):
    ended = xp.array([[True, False], [True, False], [False, False]])
    amounts = xp.array([[1.0, 1.0], [2.0, 2.0], [4.0, 4.0]])
    finished, still_open = episode_sums(xp.array([10.0, 20.0]), amounts, ended)
    assert (finished.tolist(), still_open.tolist()) == ([13, 0], [4, 27])


@pytest.mark.parametrize("size", [2, 97, 150, 512])
def test_shuffles_are_permutations(size):
    assert (np.sort(permutations(jax.random.key(0), 3, size)) == np.arange(size)).all()


def test_shuffles_are_uniform_and_part_neighbours():
    orders = np.asarray(permutations(jax.random.key(1), 8000, 128))
    assert stats.chisquare(np.bincount(orders[:, 5])).pvalue > 0.001
    minibatch_of = np.argsort(orders) // 32
    for other in (1, 16, 17):
        together = (minibatch_of[:, 0] == minibatch_of[:, other]).mean()
        assert together == pytest.approx(31 / 127, abs=0.02)
