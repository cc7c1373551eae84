"""What an accelerator does with several seeds, made to happen on the CPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ROUND, SMALL, stop_at
from toy_device_envs import device_counter

import anps
from anps.runs import pool
from anps.training import lockstep

ENV = "gymnax/CartPole-v1"


@pytest.fixture
def widths(monkeypatch):
    """Of each shared call."""
    seen, as_one = [], lockstep._as_one

    def watched(*program):
        return lambda each: seen.append(len(each)) or as_one(*program)(each)

    monkeypatch.setattr(pool, "has_accelerator", lambda: True)
    monkeypatch.setattr(lockstep, "_as_one", watched)
    return seen


@pytest.mark.parametrize("gate", ["dynamic", "verified", lambda round: round.held_rounds > 1])
def test_a_seed_learns_as_it_would_alone(gate, widths):
    settings = SMALL | {"steps": 12 * ROUND, "gate": gate, "eval_every": 6 * ROUND}
    alone = anps.train(ENV, seed=1, **settings)
    assert not widths
    together = anps.train(ENV, seeds=3, **settings).runs
    assert set(widths) == {3}
    for name, column in alone.metrics.items():
        assert_allclose(together[1].metrics[name], column, rtol=0.01, atol=1e-4, err_msg=name)
    assert len({run.policy.value(np.zeros(4)) for run in together}) == 3


def test_seeds_may_stop_early_wait_their_turn_and_resume(widths, monkeypatch, tmp_path):
    monkeypatch.setattr(pool, "_MOST_IN_LOCKSTEP", 3)
    settings = SMALL | {"steps": 600 * ROUND, "seeds": 5, "out": tmp_path}
    stop_at(ROUND, anps.train, ENV, **settings)
    anps.resume(tmp_path, callback=lambda progress: progress.seed == 1 and anps.STOP)
    runs = anps.resume(tmp_path).runs
    assert [run.metrics["round"].tolist() for run in runs] == [list(range(1, 601))] * 5
    assert set(widths) == {3}


def test_a_fault_reaches_every_seed(widths):
    with pytest.raises(anps.RunError, match="2 of 2 seeds failed"):
        anps.train(device_counter(nan_at=2), seeds=2, steps=ROUND, **SMALL)
