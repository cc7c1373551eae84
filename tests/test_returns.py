import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from anps.maths import returns as R

NEVER = jnp.zeros(3, bool)


def floats(*values):
    return jnp.array(values, jnp.float32)


class TestWorkedExample:
    values, ratios = floats(1, 2, 3), floats(0.5, 2, 0.25)
    residuals = R.td_residuals(floats(1, 0, 2), values, floats(2, 3, 4), NEVER, 0.9)

    def test_residuals(self):
        assert_allclose(self.residuals, [1.8, 0.7, 2.6], rtol=1e-6)

    def test_gae(self):
        assert_allclose(R.gae(self.residuals, NEVER, 0.9, 0.5), [2.6415, 1.87, 2.6], rtol=1e-6)

    def test_vtrace(self):
        targets = R.vtrace_targets(self.residuals, self.values, self.ratios, NEVER, 0.9, 0.5)
        assert_allclose(targets, [2.1233125, 2.9925, 3.65], rtol=1e-6)

    @pytest.mark.parametrize(
        ("weigh_next", "expected"), [(True, [2.246625, 0.9925, 2.6]), (False, [2.22075, 1.87, 2.6])]
    )
    def test_retrace(self, weigh_next, expected):
        advantages = R.retrace_advantages(
            self.residuals, self.ratios, NEVER, 0.9, 0.5, weigh_next=weigh_next
        )
        assert_allclose(advantages, expected, rtol=1e-6)


def test_three_step_return():
    returns = R.n_step_returns(floats(1, 1, 1), floats(8, 8, 8), NEVER, NEVER, 0.5, 3)
    assert returns[0] == 2.75


@pytest.mark.parametrize(("terminates", "expected"), [(False, 3.5), (True, 1.5)])
def test_three_step_return_that_ends_after_two(terminates, expected):
    ended = jnp.array([False, True, False])
    returns = R.n_step_returns(floats(1, 1, 1), floats(8, 8, 8), ended & terminates, ended, 0.5, 3)
    assert returns[0] == expected


@st.composite
def trajectories(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    rewards, values, finals = random.normal(size=(3, 12)).astype(np.float32)
    terminated, truncated = random.random((2, 12)) < 0.15
    ended = terminated | truncated
    next_values = np.where(ended, finals, np.roll(values, -1))
    return [jnp.asarray(x) for x in (rewards, values, next_values, terminated, ended)]


def summed_by_hand(rewards, next_values, terminated, ended, gamma, n):
    def one(start):
        last = start
        while not ended[last] and last < len(rewards) - 1 and last - start < n - 1:
            last += 1
        total = sum(gamma ** (t - start) * rewards[t] for t in range(start, last + 1))
        return total + (0 if terminated[last] else gamma ** (last + 1 - start) * next_values[last])

    return [one(start) for start in range(len(rewards))]


@given(trajectories(), st.sampled_from([1, 2, 5]))
def test_n_step_returns_equal_the_plain_sum(trajectory, n):
    rewards, _, *rest = trajectory
    expected = summed_by_hand(*map(np.asarray, (rewards, *rest)), 0.9, n)
    assert_allclose(R.n_step_returns(rewards, *rest, 0.9, n), expected, atol=1e-5)


@given(trajectories())
def test_lambda_zero_is_td_and_lambda_one_is_monte_carlo(trajectory):
    rewards, values, next_values, terminated, ended = trajectory
    raw = [np.asarray(x) for x in (rewards, next_values, terminated, ended)]
    residuals = R.td_residuals(rewards, values, next_values, terminated, 0.9)
    one_step, whole = summed_by_hand(*raw, 0.9, 1), summed_by_hand(*raw, 0.9, 99)

    assert_allclose(R.gae(residuals, ended, 0.9, 0.0) + values, one_step, atol=1e-5)
    assert_allclose(R.gae(residuals, ended, 0.9, 1.0) + values, whole, atol=1e-5)
    monte_carlo = R.monte_carlo_returns(rewards, next_values, terminated, ended, 0.9)
    assert_allclose(monte_carlo, whole, atol=1e-5)


@given(trajectories())
def test_on_policy_traces_are_gae(trajectory):
    residuals, values, _, _, ended = trajectory
    ones, gae = jnp.ones(12), R.gae(residuals, ended, 0.9, 0.7)
    assert_allclose(R.retrace_advantages(residuals, ones, ended, 0.9, 0.7), gae, atol=1e-6)
    targets = R.vtrace_targets(residuals, values, ones, ended, 0.9, 0.7)
    assert_allclose(targets, values + gae, atol=1e-6)


def test_episodes_in_one_rollout_do_not_leak_into_each_other():
    def estimate(part):
        values, ratios = floats(1, 1, 100, 100)[part], floats(0.5, 2, 0.8, 0.3)[part]
        terminated = jnp.array([False, False, False, True])[part]
        ended = jnp.array([False, True, False, True])[part]
        residuals = R.td_residuals(floats(1, 2, 3, 4)[part], values, values, terminated, 0.9)
        return np.stack(
            [
                R.gae(residuals, ended, 0.9, 0.8),
                R.vtrace_targets(residuals, values, ratios, ended, 0.9, 0.8),
                R.retrace_advantages(residuals, ratios, ended, 0.9, 0.8),
            ]
        )

    apart = np.hstack([estimate(slice(0, 2)), estimate(slice(2, 4))])
    assert_allclose(estimate(slice(0, 4)), apart, rtol=1e-6)
