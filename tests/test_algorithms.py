"""What is particular to each algorithm besides PPO and Stable Value PPO."""

import shutil
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from messy_envs import Everything, Guarded, Residual
from scipy import stats
from support import KEY, ROUND, collected_by_minari, rollouts, stop_at
from test_contract import settings_of
from toy_envs import BrightSide, Coins, Counter, FarSign

import anps
from anps.algos.registry import algorithm_for
from anps.algos.replayed import Batch, Clock
from anps.networks.distributions import Gaussian, Squashed
from anps.runs.config_file import config_text
from anps.runs.plan import plan_new
from anps.studies.compare import PlannedStudy
from anps.studies.design import design_study


def test_a_squashed_gaussian_far_into_the_tanh():
    def log_prob(mean):
        return Squashed(Gaussian(mean, jnp.zeros(1))).log_prob_of_sample(jnp.zeros((1, 1)))[0]

    value, gradient = jax.value_and_grad(log_prob)(jnp.full((1, 1), 20.0))
    assert (value, gradient.item()) == pytest.approx((37.69, 2), abs=0.01)


def test_periods_count_environment_steps():
    periods = {"target_every": 501, "update_every": 10, "warmup_steps": 0}
    settings = settings_of("dqn", num_envs=7, rollout_steps=8, steps=5040, **periods)
    metrics = anps.train(Coins, **settings).metrics
    assert (metrics["target_syncs"].sum(), metrics["updates"].sum()) == (10, 504)


@pytest.mark.parametrize("algo", ["dqn", "sarsa"])
def test_exploration_goes_on_from_where_it_stopped(algo, tmp_path):
    settings = settings_of(algo, steps=16 * ROUND, exploration_fraction=1, epsilon_end=0.2)
    stop_at(8 * ROUND, anps.train, Coins, out=tmp_path, **settings)
    for rounds in (10, 14):
        stop_at(rounds * ROUND, anps.resume, tmp_path, env=Coins)
    epsilons = anps.resume(tmp_path, env=Coins).metrics["epsilon"]
    assert epsilons == pytest.approx([1, *np.linspace(1, 0.3, 15)])


@pytest.mark.parametrize(("double_q", "target"), [(True, 1 + 0.5 * 3), (False, 1 + 0.5 * 7)])
def test_double_q_learning_values_the_learners_choice(double_q, target):
    plan = plan_new(Coins, None, settings_of("dqn", double_q=double_q))
    dqn = algorithm_for(plan.config.algorithm)
    state = dqn.init(plan.source.spaces, KEY)

    def valuing(*values):
        return jax.tree.map(lambda x: np.float32(values) if x.shape == (2,) else x, state.agent)

    state, seen = state._replace(agent=valuing(1, 0), target=valuing(3, 7)), (np.int32([0]), None)
    batch = Batch(seen, np.int32([1]), np.float32([1]), np.float32([0.5]), seen)
    metrics = jax.jit(dqn.learn)(state, batch, Clock(0.0, True), KEY)[1]
    assert metrics["value_loss"] == pytest.approx(target**2 / 2)


@pytest.mark.parametrize(("algo", "value"), [("q-learning", 10), ("sarsa", 1 + 9 * 0.8)])
def test_a_table_learns_the_greedy_or_the_exploring_policys_values(algo, value):
    settings = settings_of(algo, steps=400 * ROUND, epsilon_start=0.4, epsilon_end=0.4)
    assert anps.train(Coins, **settings).policy.value([0, 1]) == pytest.approx(value, abs=0.1)


@pytest.mark.parametrize("baseline", [True, False])
def test_reinforce_weighs_actions_by_their_returns(baseline):
    plan = plan_new(Counter, None, settings_of("reinforce", gamma=0.5, baseline=baseline))
    reinforce = algorithm_for(plan.config.algorithm)
    agent = reinforce.init(plan.source.spaces, KEY).agent
    agent = eqx.tree_at(lambda it: it.network.value_head.bias, agent, np.float32([8]))
    rollout, _ = next(rollouts(Counter, steps=5))
    advantages, returns = jax.jit(reinforce.estimate)(agent, rollout)
    # A whole episode, then one that the rollout cuts short.
    assert returns[:, 0].tolist() == [1.75, 1.5, 1, 3.5, 5]
    assert (advantages == returns - 8 * baseline).all()


def test_sac_reaches_the_entropy_that_it_is_asked_for():
    settings = settings_of("sac", steps=100 * ROUND, target_entropy=-0.5)
    run = anps.train(partial(Coins, box=True), **settings)
    assert run.metrics["entropy"][-20:].mean() == pytest.approx(-0.5, abs=0.05)
    actions = run.policy.act(np.zeros(5000, int), deterministic=False)
    assert stats.differential_entropy(actions[:, 0]) == pytest.approx(-0.5, abs=0.1)


def test_actions_of_several_parts_with_masks_are_learned_and_never_forbidden():
    env = partial(Guarded, "observation", [3, 3])
    run = anps.train(env, **settings_of("dqn", steps=150 * ROUND, hidden=[64], n_step=1))
    assert run.eval_return == 3
    seen, _ = env().reset(seed=0)
    assert run.policy.value(seen) == pytest.approx(2.71, abs=0.15)


def test_a_table_takes_nested_discrete_observations():
    run = anps.train("Blackjack-v1", **settings_of("q-learning", steps=400 * ROUND))
    assert run.policy.act((20, 10, 0)) == 0 and run.policy.act((9, 10, 0)) == 1


class Narrowing(Counter):
    """Allows only the action that is the step's number, and is cut after two."""

    def __init__(self):
        super().__init__(length=2, truncates=True)
        self.action_space = Discrete(3)

    def reset(self, **options):
        return super().reset(**options)[0].copy(), {"action_mask": np.int8([1, 0, 0])}

    def step(self, action):
        shown, *outcome, _ = super().step(action)
        return shown.copy(), *outcome, {"action_mask": np.eye(3, dtype=np.int8)[self.time]}


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_the_mask_at_a_time_limit_is_the_last_states_own(mode):
    env = SyncVectorEnv([Narrowing] * 2, autoreset_mode=mode) if mode else Narrowing
    (seen,), masks = next(rollouts(env))[0].next_observation
    assert (masks.argmax(axis=-1) == seen[..., 0]).all() and (masks.sum(axis=-1) == 1).all()


@pytest.mark.parametrize(
    ("env", "changes"),
    [(FarSign, {"network": Residual}), (BrightSide, {"frame_stack": 2, "learning_rate": 1e-3})],
)
def test_dqn_reads_far_numbers_and_images(env, changes):
    settings = settings_of("dqn", steps=15 * ROUND, **changes)
    assert anps.train(env, **settings).eval_return == 1


class Steering(BrightSide):
    action_space = Box(2, 4, (1,), np.float64)

    def score(self, action):
        """1 at the bound on the bright side, and 0 on average for any fixed action."""
        return (action[0] - 3) * (2 * self.coin - 1)


def test_an_actor_and_its_critics_read_images():
    settings = settings_of("td3", steps=20 * ROUND, learning_rate=3e-3)
    assert anps.train(Steering, **settings).eval_return > 0.95


class Unbounded(Coins):
    def __init__(self):
        super().__init__()
        self.action_space = Box(0, np.inf, (1,))


@pytest.mark.parametrize(
    ("env", "algo", "message"),
    [
        ("Pendulum-v1", "dqn", "discrete actions.*use sv-ppo, .*ddpg, td3, sac or bc"),
        ("CartPole-v1", "sac", "Box actions.*reinforce, dqn or bc"),
        ("CartPole-v1", "sarsa", "discrete observations.*dqn or bc"),
        ("Taxi-v4", "td3", "sarsa or q-learning"),
        (Unbounded, "ddpg", "finite bounds"),
        (Everything, "dqn", "reinforce or bc"),
        (partial(Guarded, "info", [10] * 5), "dqn", "at most 10,000"),
        ("CartPole-v1", "bc", "--data"),
    ],
)
def test_unsuited_spaces_are_refused_with_the_algorithms_that_suit(env, algo, message):
    with pytest.raises(anps.UsageError, match=message):
        anps.train(env, algo)


def test_arms_with_different_default_budgets_get_the_same_one():
    study = PlannedStudy(design_study(["Pendulum-v1"], ["ppo", "sac"], {}, None, {}))
    assert [plan.config.run.steps for plan in study._plans.values()] == [100_000] * 2


def test_a_saved_runs_file_passes_its_choices_and_not_its_defaults_to_another_algorithm(tmp_path):
    def settings(file_of, **flags):
        (tmp_path / "a.toml").write_bytes(config_text(plan_new(Coins, None, file_of).config))
        return plan_new(Coins, tmp_path / "a.toml", flags).config.values()

    chosen = {"gamma": 0.5, "steps": 7000}
    for old, new in [("q-learning", "ppo"), ("ppo", "q-learning"), ("dqn", "a2c")]:
        assert settings(chosen | {"algo": old}, algo=new) == settings(chosen | {"algo": new})
    data = collected_by_minari(Coins(), lambda coin: coin, tmp_path, episodes=1)
    offline = {"algo": "dqn", "gamma": 0.5, "data": data}
    assert settings(chosen | {"algo": "dqn"}, data=data) == settings(offline)


def test_a_run_that_lost_its_replay_can_start_another_that_plays_as_well(tmp_path):
    anps.train(Coins, **settings_of("dqn", steps=10 * ROUND, out=tmp_path))
    shutil.rmtree(tmp_path / "checkpoint/replay")
    with pytest.raises(anps.UsageError, match="--init"):
        anps.resume(tmp_path, 20 * ROUND, env=Coins)
    settings = settings_of("dqn", steps=5 * ROUND, warmup_steps=3 * ROUND, init=tmp_path)
    assert anps.train(Coins, **settings).metrics["behaviour_return"].min() > 4.5
