"""Each lab shows the effect that it describes."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import command, optimised

import anps


@pytest.fixture
def numbers(tmp_path):
    def run(name):
        printed = command("lab", name, "--out", tmp_path, "--json", env=optimised()).stdout
        figure = Path(json.loads(printed)["figures"][0])
        assert figure.read_bytes().startswith(b"\x89PNG")
        assert figure.name in (tmp_path / "report.html").read_text()
        return json.loads((tmp_path / "numbers.json").read_text())

    return run


def rises(values):
    return (np.diff(values) > 0).all()


def test_cliff(numbers):
    sarsa, q_learning, best = numbers("cliff").values()
    assert q_learning["greedy"] == pytest.approx([best["greedy"]] * 3) == [-13] * 3
    assert max(q_learning["exploring"]) + 15 < min(sarsa["exploring"]) <= best["exploring"] + 1e-6
    assert np.mean(q_learning["curve"][-10:]) + 15 < np.mean(sarsa["curve"][-10:])
    assert all([2, 6] in path for path in q_learning["paths"])
    assert all([2, 6] not in path and path[-1] == [3, 11] for path in sarsa["paths"])


def test_gae(numbers):
    sweeps, gradients = numbers("gae").values()
    for name in ("lambda", "n"):
        perfect, _, poor = sweeps[name].values()
        assert max(perfect["bias"]) < 0.002 and rises(perfect["variance"])
        assert poor["bias"][0] > 1 and poor["bias"][-1] < 0.002
    assert rises([np.argmin(each["error"]) for each in sweeps["lambda"].values()])
    discounted = sweeps["gamma"]["0.0"]
    assert rises(discounted["variance"]) and discounted["bias"][0] > 0.005 > discounted["bias"][-1]
    without, with_one = gradients.values()
    assert without["variance"] > 50 * with_one["variance"]
    assert max(without["gap"], with_one["gap"]) < 1.5


def test_importance_sampling(numbers):
    rows = numbers("importance-sampling")["rows"]
    assert rises([-row["bias"]["plain"] for row in rows]) and rows[-1]["bias"]["plain"] < -0.5
    assert rises([-row["effective"] for row in rows])
    for name in ("ordinary", "weighted", "per_decision"):
        assert rises([row["deviation"][name] for row in rows])
    for name in ("ordinary", "per_decision"):
        assert all(abs(x["bias"][name]) < 3 * x["deviation"][name] / 1000**0.5 for x in rows)
    spread = rows[-1]["deviation"]
    assert spread["weighted"] < spread["per_decision"] < spread["ordinary"]


def test_stale_data(numbers):
    ages, drift, efficiency = numbers("stale-data").values()
    errors = [row["gradient_error"] for row in ages]
    assert errors[0] < 0.05 and rises(errors) and errors[-1] > 1
    assert min(row["q_score"] for row in ages) > 0.99
    assert drift["clipped"][-1] < 1.2 * drift["clipped"][49] < drift["no clipping"][-1] / 3
    *on_policy, q_learning = (np.mean(each["scores"]) for each in efficiency.values())
    assert min(on_policy) > 0.9 and max(on_policy) < q_learning


def test_deadly_triad(numbers):
    whole, *others = numbers("deadly-triad").values()
    assert whole["largest"] > 1e30 and len(others) == 3
    assert all(each["errors"][-1] < 0.01 and each["largest"] < 12 for each in others)


def test_a_short_lab_takes_only_a_seed(tmp_path):
    with pytest.raises(anps.UsageError, match="only a seed"):
        anps.lab("gae", tmp_path, gamma=0.5)
