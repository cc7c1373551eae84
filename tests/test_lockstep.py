"""What an accelerator does differently, made to happen on the CPU."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ROUND, SMALL, rollouts, stop_at
from toy_device_envs import device_coins, device_counter

import anps
from anps.envs import restarts
from anps.runs import pool
from anps.training import compiled, lockstep

ENV = device_coins(False)


@pytest.fixture
def widths(monkeypatch):
    """Of each shared call."""
    seen, as_one = [], lockstep._as_one

    def watched(*program):
        return lambda each: seen.append(len(each)) or as_one(*program)(each)

    monkeypatch.setattr(pool, "has_accelerator", lambda: True)
    monkeypatch.setattr(lockstep, "_as_one", watched)
    return seen


@pytest.mark.parametrize("gate", ["verified", lambda round: round.held_rounds > 1])
def test_a_seed_learns_as_it_would_alone(gate, widths):
    settings = SMALL | {
        "steps": 40 * ROUND,
        "learning_rate": 1e-4,
        "gate": gate,
        "eval_every": 20 * ROUND,
    }
    alone = anps.train(ENV, seed=1, **settings)
    assert not widths
    together = anps.train(ENV, seeds=3, **settings).runs
    assert set(widths) == {3}
    for name, column in alone.metrics.items():
        assert_allclose(together[1].metrics[name], column, rtol=0.01, atol=1e-4, err_msg=name)
    assert len({np.nansum(run.metrics["value_loss"]) for run in together}) == 3


def test_seeds_may_stop_early_wait_their_turn_and_resume(widths, monkeypatch, tmp_path):
    monkeypatch.setattr(pool, "_MOST_IN_LOCKSTEP", 3)
    settings = SMALL | {"steps": 600 * ROUND, "seeds": 5, "out": tmp_path}
    stop_at(ROUND, anps.train, ENV, **settings)
    anps.resume(tmp_path, env=ENV, callback=lambda progress: progress.seed == 1 and anps.STOP)
    runs = anps.resume(tmp_path, env=ENV).runs
    assert [run.metrics["round"].tolist() for run in runs] == [list(range(1, 601))] * 5
    assert set(widths) == {3}


def test_a_fault_reaches_every_seed(widths):
    with pytest.raises(anps.RunError, match="2 of 2 seeds failed"):
        anps.train(device_counter(nan_at=2), seeds=2, steps=ROUND, **SMALL)


@pytest.mark.parametrize(("env", "module"), [("CartPole-v1", compiled), (ENV, restarts)])
def test_an_accelerators_ways_to_act_and_to_restart_give_the_same_rollouts(
    env, module, monkeypatch
):
    def collected():
        return list(rollouts(env, count=1, steps=40, recurrent=module is compiled))

    usual = collected()
    monkeypatch.setattr(module, "has_accelerator", lambda: True)
    jax.tree.map(assert_array_equal, usual, collected())
