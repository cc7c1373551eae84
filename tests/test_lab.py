"""The Four Rooms lab, and the distance monitor that it checks."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from support import ROUND, SMALL, command, flags, same_trees

import anps
from anps import exact
from anps.envs.four_rooms import FourRooms
from anps.labs import four_rooms
from anps.labs import four_rooms_findings as findings
from anps.labs.four_rooms_trace import Trace, trace
from anps.maths.two_samples import total_variation
from anps.runs.plan import plan_new

LAYOUT = "S..#. .#... ...#G"


def estimate_and_truth(shift, features):
    points = np.random.default_rng(0).normal(size=(2, 8000, features)).astype(np.float32)
    points[1, :, 0] += shift
    estimate = total_variation(jnp.array(points), jnp.ones((2, 8000)), jax.random.key(0))
    return estimate, 2 * stats.norm.cdf(shift / 2) - 1


@pytest.mark.parametrize("shift", [0, 1, 3])
def test_the_distance_between_two_gaussians(shift):
    estimate, truth = estimate_and_truth(shift, 2)
    assert estimate == pytest.approx(truth, abs=0.02)


def test_among_many_idle_features_the_estimate_errs_low():
    estimate, truth = estimate_and_truth(2, 70)
    assert 0.8 * truth < estimate < truth


def test_the_monitor_reports_after_each_commit_and_changes_nothing():
    settings = SMALL | {"steps": 7 * ROUND, "commit_every": 3, "eval_every": 7 * ROUND}
    plain, watched = (anps.train("Pendulum-v1", monitor_distance=x, **settings) for x in (0, 1))
    assert np.flatnonzero(np.isfinite(watched.metrics["occupancy_distance"])).tolist() == [3, 6]
    assert same_trees(plain.policy.agent, watched.policy.agent)


def test_a_trace_adds_up_and_the_monitor_follows_the_exact_distance():
    env = FourRooms(LAYOUT)
    settings = {"steps": 40_000, "commit_every": 2, "learning_rate": 3e-3, "eval_every": 10**6}
    run = trace(plan_new(env, None, settings | {"monitor_distance": True}), env)
    mdp, at = env.model(), run.commit
    assert run.true_values[0] == pytest.approx(mdp.values(mdp.uniform_policy()), abs=0.02)
    assert np.diff(run.start_value[at]) == pytest.approx(run.gain[at][1:])
    assert run.start_value[-1] == pytest.approx(mdp.start_value(mdp.optimal_policy()), abs=0.03)
    assert (run.bound[at] <= run.gain[at]).all()
    assert (run.visits.sum(axis=1) == 4096).all() and not run.visits[:, mdp.is_terminal].any()
    assert np.nanmax(run.distance) > 0.15
    assert np.nanmax(np.abs(run.estimated_distance - run.distance)) < 0.08


def test_the_bound_leaves_out_the_time_after_an_episode():
    # One step, then the end. The first action pays 1 and the second 3.
    mdp = exact.MDP(np.eye(2)[[[1, 1], [1, 1]]], np.array([[1.0, 3], [0, 0]]), np.eye(2)[0], 0.9)
    first, second = np.eye(2)[[0, 0]], np.eye(2)[[1, 1]]
    terms = exact.improvement(mdp, first, second, mdp.rewards, np.array([[0, 1], [0, 0]]))
    assert (terms.horizon, terms.actual, terms.bound, terms.mismatch) == pytest.approx((1, 2, 2, 0))


def test_forgetting_is_a_fall_from_the_peak():
    def seed(*values):
        return Trace(*[np.zeros(3)] * 10)._replace(start_value=np.array(values), commit=[False] * 3)

    arms = {
        "ppo": [seed(0.5, 0.3, 1), seed(0, 1, 0.5)],
        "static": [seed(0, 1, 0.95), seed(0, 0, 0)],
    }
    rows = findings.measure({"paper": arms}, best=1.0)["arms"]
    assert [(row["forgot"], row["learned"]) for row in rows] == [(2, 1), (0, 1)]
    assert rows[1]["forgetting_p_value"] == pytest.approx(1 / 3)


def test_the_command_draws_its_figures_and_repeats_no_work(tmp_path, monkeypatch):
    settings = SMALL | {"seeds": 1, "steps": 8 * ROUND, "preset": "paper", "out": tmp_path}
    words = ["lab", "four-rooms", *flags(**settings), "--env-kwargs", f"layout={LAYOUT}", "--json"]
    first = command(*words)
    result = json.loads(first.stdout)
    assert [arm["commits"] for arm in result["arms"]][:2] == [8, 2]
    assert len(result["figures"]) == 5
    for name in result["figures"]:
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")
    monkeypatch.delattr(four_rooms, "trace")
    again = anps.lab("four-rooms", rounds=[1, 8], env_kwargs={"layout": LAYOUT}, **settings)
    assert again.data["arms"] == result["arms"]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("fourrooms", {}, "four-rooms"),
        ("four-rooms", {"algo": "ppo"}, "no algo"),
        ("four-rooms", {"rounds": [9999]}, "no round 9999"),
        ("four-rooms", {"gama": 0.9}, "gamma"),
        ("four-rooms", {"env_kwargs": {"layout": "S#G .#. .#."}}, "reach a goal"),
    ],
)
def test_mistakes_are_refused_before_any_work(name, settings, message, tmp_path):
    with pytest.raises(anps.UsageError, match=message):
        anps.lab(name, tmp_path / "lab", **settings)
    assert not (tmp_path / "lab").exists()
