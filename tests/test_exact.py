from itertools import islice, product

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from support import ROUND, SMALL

import anps
from anps import exact
from anps.envs.four_rooms import FourRooms

randoms = st.integers(0, 10**6).map(np.random.default_rng)


def random_policy(random, mdp):
    states, actions = mdp.rewards.shape
    return random.dirichlet(np.full(actions, 0.5), states)


@given(randoms)
def test_values_and_occupancies_equal_their_series(random):
    mdp = exact.random_mdp(random, 5, 3, gamma=0.5)
    policy = random_policy(random, mdp)
    states, visits = mdp.start, 0
    for time in range(60):
        visits += 0.5**time * states[:, None] * policy
        states = np.einsum("s,sa,sat->t", states, policy, mdp.transitions)
    assert_allclose(mdp.occupancy(policy), visits / 2, atol=1e-12)
    assert mdp.start_value(policy) == pytest.approx((visits * mdp.rewards).sum())


@given(randoms)
def test_the_optimal_policy_beats_every_deterministic_one(random):
    mdp = exact.random_mdp(random, 4, 2)
    everyone = [mdp.values(np.eye(2)[list(actions)]) for actions in product((0, 1), repeat=4)]
    assert_allclose(mdp.values(mdp.optimal_policy()), np.max(everyone, axis=0))


@given(randoms, st.sampled_from([0.01, 1.0]), st.sampled_from([0.0, 0.5, 0.99]))
def test_the_identity_and_the_bound(random, noise, gamma):
    mdp = exact.random_mdp(random, 6, 3, gamma)
    policy, next_policy, explorer = (random_policy(random, mdp) for _ in range(3))
    q = mdp.action_values(policy) + noise * random.normal(size=policy.shape)
    terms = exact.improvement(mdp, policy, next_policy, q, mdp.occupancy(explorer))
    assert terms.actual == pytest.approx(terms.promised + terms.surprise)
    assert terms.bound <= terms.actual + 1e-12


def test_the_bound_is_tight_for_a_critic_that_errs_only_off_its_data():
    mdp = exact.MDP(np.ones((1, 2, 1)), np.array([[1.0, 0.0]]), np.ones(1), 0.0)
    first, second = np.eye(2)[:, None]
    terms = exact.improvement(mdp, first, second, q=np.array([[1.0, 3.0]]), data=first)
    assert (terms.promised, terms.actual, terms.bound) == (2, -1, -1)


@pytest.mark.parametrize("improve", [exact.greedy, exact.conservative(0.5)])
@pytest.mark.parametrize("scheme", [exact.policy_iteration, exact.stable_value_iteration])
def test_with_a_perfect_critic_every_scheme_climbs_to_the_optimum(scheme, improve):
    random = np.random.default_rng(0)
    mdp = exact.random_mdp(random)
    updates = list(islice(scheme(mdp, exact.NoisyCritic(random, 0.0, 10), improve), 40))
    assert all(update.improvement.actual > -1e-12 for update in updates)
    assert_allclose(mdp.values(updates[-1].policy), mdp.values(mdp.optimal_policy()))


def test_stable_values_gather_data_where_the_next_policy_goes():
    def mismatch(scheme, **options):
        random = np.random.default_rng(0)
        updates = scheme(exact.random_mdp(random), exact.NoisyCritic(random, 1.0, 100), **options)
        return np.mean([update.improvement.mismatch for update in islice(updates, 30)])

    stable = mismatch(exact.stable_value_iteration, threshold=0)
    assert stable < 0.7 * mismatch(exact.policy_iteration, rounds=8)


def test_the_optimal_value_of_four_rooms():
    mdp = FourRooms().model()
    assert mdp.start_value(mdp.optimal_policy()) == pytest.approx(0.8043, abs=5e-5)


def test_four_rooms_steps_as_its_model_says():
    env = FourRooms("S.. .#. ..G", slip=0.4, time_limit=5)
    mdp, count = env.model(), 20_000
    keys = jax.random.split(jax.random.key(0), count)
    for cell, action, time in [(0, 1, 0), (4, 2, 4)]:
        state = (np.full(count, cell), np.full(count, time))
        _, step = env.step(keys, state, np.full(count, action))
        images, expected = np.asarray(step.next_observation), mdp.transitions[cell, action]
        visits = images[:, *env.cells.T, 2].sum(axis=0, dtype=int)
        assert not visits[expected == 0].any()
        assert stats.chisquare(visits[expected > 0], count * expected[expected > 0]).pvalue > 0.001
        assert step.reward.mean() == pytest.approx(mdp.rewards[cell, action], abs=0.01)
        assert step.truncated.all() == step.observation[:, 0, 0, 2].all() == (time == 4)


@pytest.mark.parametrize(
    ("layout", "words"), [("S.G ... ..", "length"), ("... ... ..G", "one S"), ("SxG", "'x'")]
)
def test_a_bad_layout_is_named(layout, words):
    with pytest.raises(anps.UsageError, match=words):
        anps.train("anps/FourRooms", env_kwargs={"layout": layout})


def test_training_approaches_the_exact_optimum(algo):
    env = FourRooms("S... .##. ...G")
    settings = SMALL | {"steps": 300 * ROUND, "learning_rate": 3e-3, "gamma": 0.9}
    policy, mdp = anps.train(env, algo, **settings).policy, env.model(0.9)
    learned = np.eye(4)[policy.act(env.observe(np.arange(len(env.cells))))]
    best = mdp.start_value(mdp.optimal_policy())
    assert mdp.start_value(learned) > 0.98 * best
    assert policy.value(env.observe(np.arange(1))[0]) == pytest.approx(best, rel=0.1)
