import csv

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Discrete
from numpy.testing import assert_allclose
from scipy import stats
from support import ROUND, SMALL, command, contents, driver_for, flags, same_trees, stop_at
from toy_envs import Counter, FarSign

import anps
from anps.algos.protocol import Wrapped
from anps.algos.verified import Setbacks, Standing, after_test
from anps.maths.paired import Gain, mean_gain
from anps.training.collector import joined

VERIFIED = SMALL | {"gate": "verified", "eval_episodes": 4}


class Fair(gymnasium.Env):
    """Every policy earns 0 on average, and two that differ anywhere share little of their luck."""

    observation_space = Discrete(8)
    action_space = Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return self.time % 8, self.np_random.normal(size=4)[action], self.time == 8, False, {}


class Misleading(gymnasium.Env):
    """A discount of 0 teaches it to take 1 now and lose 10 later."""

    observation_space = Discrete(17)
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.took = None
        return int(self.np_random.integers(16)), {}

    def step(self, action):
        if self.took is None:
            self.took = int(action)
            return 16, float(action), False, False, {}
        return 16, -10.0 * self.took, True, False, {}


class Tightrope(gymnasium.Env):
    """It lasts for as long as each action matches the die that is shown."""

    observation_space = Discrete(4)
    action_space = Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.die = int(self.np_random.integers(4))
        return self.die, {}

    def step(self, action):
        has_fallen, self.die = bool(action != self.die), int(self.np_random.integers(4))
        return self.die, float(not has_fallen), has_fallen, False, {}


def limited_tightrope():
    return gymnasium.make(EnvSpec("Tightrope-v0", Tightrope, max_episode_steps=50))


def decisions(run):
    tested = run.metrics["test_episodes"] > 0
    return {name: column[tested] for name, column in run.metrics.items()}


def test_the_interval_is_students():
    differences = np.random.default_rng(0).normal(1, 3, 9)
    interval = stats.ttest_1samp(differences, 0).confidence_interval(0.9)
    assert_allclose(mean_gain(differences, 0.05), [differences.mean(), *interval])


def test_it_learns_and_logs_each_decision(tmp_path):
    run = anps.train(FarSign, steps=60 * ROUND, learning_rate=0.01, out=tmp_path, **VERIFIED)
    tests = decisions(run)
    assert anps.evaluate(run.policy, FarSign, 50).mean == 1
    assert (tests["commit"] == (tests["test_low"] > 0)).all()
    assert tests["commit"].sum() == run.metrics["commit"].sum() == run.commits >= 1
    assert (np.isfinite(run.metrics["commit_kl"]) == run.metrics["commit"]).all()
    # Only shared random numbers can make two equal policies tie in every episode.
    assert tests["test_low"][-1] == tests["test_high"][-1] == 0
    page = (tmp_path / "report.html").read_text()
    assert page.count('<circle class="filled"') == tests["commit"].sum()
    assert page.count('<circle class="hollow"') == (1 - tests["commit"]).sum() >= 1


@pytest.mark.parametrize("length", [3, 40, 10**6])
def test_every_step_of_a_test_is_paid_for(length):
    class Counted(Counter):
        steps = 0

        def step(self, action):
            Counted.steps += 1
            return super().step(action)

    settings = {"steps": 100 * ROUND, "eval_every": 10**6, "eval_max_steps": 1000, "processes": 1}
    driver = driver_for(lambda: Counted(length), **VERIFIED | settings)
    Counted.steps = 0
    metrics = joined([chunk.metrics for chunk in driver.run(driver.initial_state(), 0)])
    trained, evaluated = np.isfinite(metrics["value_loss"]).sum() * ROUND, 4 * min(length, 1000)
    assert metrics["round"].tolist() == list(range(1, 101))
    assert Counted.steps - evaluated == trained + metrics["test_steps"].sum() <= 100 * ROUND
    assert trained >= 50 * ROUND


def test_a_candidate_that_is_no_better_passes_as_often_as_the_risk_says():
    settings = {"steps": 400 * ROUND, "learning_rate": 0.05, "entropy_coef": 0.3, "anneal": False}
    settings |= {"test_risk": 0.25, "test_share": 0.5, "epochs": 1, "eval_episodes": 32}
    runs = [anps.train(Fair, seed=x, **VERIFIED | settings) for x in range(5)]
    passed = np.concatenate([decisions(run)["commit"] for run in runs])
    assert len(passed) >= 80
    assert stats.binomtest(int(passed.sum()), len(passed), 0.25).pvalue > 0.01


def test_worse_candidates_are_never_deployed_and_learning_goes_back():
    settings = {"steps": 80 * ROUND, "eval_every": ROUND, "gamma": 0, "learning_rate": 0.02}
    driver = driver_for(Misleading, **VERIFIED | settings | {"test_share": 0.4})
    start = driver.initial_state()
    chunks = list(driver.run(start, 0))
    tests = [chunk for chunk in chunks if chunk.metrics["test_episodes"][-1]]
    restored = [chunk for chunk in tests if chunk.metrics["restored"][-1]]
    blows = [int(x.metrics["rejected"][-1]) + int(x.metrics["restored"][-1]) for x in tests]
    letters = "".join(".xR"[count] for count in blows)

    assert same_trees(driver.deployed(chunks[-1].state, 80), driver.deployed(start, 0))
    assert letters.count("xR") == len(restored) >= 2
    first, second = (x.rpartition(".")[2] for x in letters.split("R")[:2])
    assert first == "x"
    assert second.startswith("xxx")  # More, if a candidate caught up on the way.
    assert all(same_trees(x.state.algorithm.inner, start.algorithm.inner) for x in restored)


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([-5, -6, -5, -5, -7, -8], ".R...R"),
        ([-11, -9, -7, -5, -3, 3], "......"),
        ([-9, -8.5], ".R"),
        ([-9, -5, -6], "..R"),
        ([-5, 0, -6, np.nan, -7, -8], ".....R"),
        ([-5, -6, 3, -5, -6], ".R..R"),
        ([-5, -6, 0, -5, -6], ".R..."),
    ],
)
def test_learning_goes_back_only_when_it_is_not_recovering(gains, expected):
    state, letters = Wrapped("first", Standing("first", Setbacks.of(), None)), ""
    for turn, gain in enumerate(gains):
        interval = Gain(gain, gain - 1, gain + 1)
        state, went_back = after_test(state._replace(inner=turn), interval, None, 2)
        assert state.inner == (state.own.passed if went_back else turn)
        letters += ".R"[went_back]
    assert letters == expected


def test_without_a_time_limit_a_policy_that_outlasts_the_test_is_deployed(caplog):
    settings = {"steps": 40 * ROUND, "learning_rate": 0.02, "eval_max_steps": 200}
    run = anps.train(Tightrope, **VERIFIED | settings)
    tests = decisions(run)
    assert run.eval_return == 200
    assert tests["test_horizon"][tests["commit"] == 1][-1] < 200
    assert caplog.text.count("had room for only the first") == 1


@pytest.mark.parametrize("rounds", [52, 53, 70, 400])
def test_with_a_time_limit_every_test_plays_whole_episodes(rounds, caplog):
    settings = {"steps": rounds * ROUND, "learning_rate": 0.02, "test_share": 0.5}
    run = anps.train(limited_tightrope, **VERIFIED | settings)
    assert run.eval_return == 50
    assert np.isnan(run.metrics["test_horizon"]).all()
    assert not caplog.text


def test_a_run_too_short_for_whole_episodes_is_told_the_steps_that_it_needs():
    with pytest.raises(anps.UsageError, match=f"Raise steps to {52 * ROUND:,},"):
        anps.train(limited_tightrope, steps=51 * ROUND, **VERIFIED)


def test_an_extension_too_short_for_a_test_makes_none_and_says_so(tmp_path, caplog):
    first = anps.train(limited_tightrope, steps=52 * ROUND, out=tmp_path, **VERIFIED)
    tested = decisions(first)["round"].tolist()
    longer = anps.resume(tmp_path, env=limited_tightrope, steps=56 * ROUND)
    assert decisions(longer)["round"].tolist() == tested
    assert "no room for a last test" in caplog.text


def test_a_last_gain_that_may_be_luck_is_mentioned(caplog):
    settings = {"steps": 20 * ROUND, "learning_rate": 0.05, "test_risk": 0.001}
    gains = [
        decisions(anps.train(Fair, seed=seed, **VERIFIED | settings))["test_gain"][-1]
        for seed in range(6)
    ]
    mentioned = [f"last candidate of seed {seed} gained" in caplog.text for seed in range(6)]
    assert mentioned == [gain > 0 for gain in gains]
    assert 0 < sum(mentioned) < 6


def test_a_setting_of_the_tests_selects_the_gate():
    assert anps.train(Counter, steps=8 * ROUND, test_risk=0.01, **SMALL).metrics["test_steps"].any()


def test_a_run_in_which_nothing_passes_says_so(caplog):
    anps.train(Counter, steps=8 * ROUND, **VERIFIED)
    assert "No candidate has passed" in caplog.text


def test_the_command_counts_the_decisions(tmp_path):
    settings = VERIFIED | {"steps": 80 * ROUND, "gamma": 0, "learning_rate": 0.02}
    words = ["train", f"{__file__}:Misleading", *flags(**settings, out=tmp_path)]
    printed = command(*words).stdout
    rows = list(csv.DictReader((tmp_path / "metrics.csv").read_text().splitlines()))
    tests, rejections = (sum(float(row[x]) > 0 for row in rows) for x in ("test_steps", "rejected"))
    assert rejections >= 1
    assert f"tests {tests}, commits 0, rejections {rejections}." in printed


def test_a_run_too_short_for_a_test_is_refused():
    with pytest.raises(anps.UsageError, match="too short for the verified gate"):
        anps.train(Counter, steps=3 * ROUND, **VERIFIED)


def test_a_run_with_a_memory_resumes_exactly_and_repeats_its_tests(tmp_path):
    settings = VERIFIED | {"steps": 60 * ROUND, "learning_rate": 0.02}
    settings |= {"recurrent": True, "frame_stack": 2, "eval_max_steps": 50}
    whole = anps.train("gymnax/CartPole-v1", out=tmp_path / "whole", **settings)
    stop_at(20 * ROUND, anps.train, "gymnax/CartPole-v1", out=tmp_path / "cut", **settings)
    anps.resume(tmp_path / "cut")
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")

    longer = anps.resume(tmp_path / "cut", steps=120 * ROUND)
    assert len(decisions(longer)["round"]) > len(decisions(whole)["round"]) >= 2
