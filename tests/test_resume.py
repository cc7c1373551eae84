import logging
import resource
import signal
from dataclasses import replace

import jax
import numpy as np
import pytest
from support import (
    ROUND,
    SMALL,
    command,
    contents,
    finish,
    flags,
    start,
    stop_at,
    wait_until,
)
from toy_envs import Counter

import anps
from anps.runs.checkpoint import load_tally, save_checkpoint
from anps.runs.formats import unpacked
from anps.runs.store import CHECKPOINT, Folder
from anps.training.compiled import make_room

DEVICE = "gymnax/CartPole-v1"
EVERY_ROUND = SMALL | {"eval_every": ROUND, "eval_episodes": 2}


def rounds_logged(folder):
    lines = (folder / "metrics.csv").read_text().splitlines()[1:]
    return [int(line.split(",")[0]) for line in lines]


def test_a_game_resumed_between_commits_equals_an_unbroken_one(tmp_path):
    env, algo = "gymnax/Breakout-MinAtar", "sv-ppo"
    settings = EVERY_ROUND | {"steps": 4 * ROUND, "commit_every": 3}
    anps.train(env, algo, out=tmp_path / "whole", **settings)
    stop_at(2 * ROUND, anps.train, env, algo, out=tmp_path / "broken", **settings)
    assert rounds_logged(tmp_path / "broken") == [1, 2]
    anps.resume(tmp_path / "broken")
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")


@pytest.mark.parametrize("env", [DEVICE, "CartPole-v1"])
def test_schedules_and_periods_go_on_from_where_they_stopped(algo, env, tmp_path):
    settings = SMALL | {"steps": 16 * ROUND, "learning_rate": 0.016, "eval_every": 2 * ROUND}
    stop_at(8 * ROUND, anps.train, env, algo, out=tmp_path, **settings)
    stop_at(10 * ROUND, anps.resume, tmp_path)
    stop_at(14 * ROUND, anps.resume, tmp_path)
    metrics = anps.resume(tmp_path).metrics
    assert metrics["learning_rate"] == pytest.approx(np.arange(16, 0, -1) / 1000)
    assert metrics["round"][np.isfinite(metrics["eval_return"])].tolist() == list(range(2, 17, 2))


def test_extending_follows_the_new_total_and_says_so(tmp_path, caplog):
    first = anps.train(DEVICE, steps=2 * ROUND, learning_rate=0.004, out=tmp_path, **EVERY_ROUND)
    with caplog.at_level(logging.WARNING, "anps"):
        longer = anps.resume(tmp_path, steps=4 * ROUND)
    assert "follow the new total" in caplog.text
    assert longer.metrics["learning_rate"] == pytest.approx([0.004, 0.002, 0.002, 0.001])
    assert len(first.metrics["round"]) == 2

    before = contents(tmp_path)
    assert anps.resume(tmp_path).eval_return == longer.eval_return
    with pytest.raises(anps.UsageError, match="already done 256 steps"):
        anps.resume(tmp_path, steps=ROUND)
    assert contents(tmp_path) == before


def test_an_automatic_evaluation_period_follows_the_budget(tmp_path):
    anps.train(DEVICE, steps=ROUND, out=tmp_path, **SMALL)
    assert np.isfinite(anps.resume(tmp_path, steps=50 * ROUND).metrics["eval_return"]).sum() == 11


def test_extending_never_puts_back_an_older_policy(tmp_path):
    anps.train(DEVICE, steps=2 * ROUND, commit_every=5, out=tmp_path, **EVERY_ROUND)
    finished = (tmp_path / "policy.safetensors").read_bytes()
    stop_at(4 * ROUND, anps.resume, tmp_path, steps=9 * ROUND)
    assert (tmp_path / "policy.safetensors").read_bytes() == finished
    stop_at(5 * ROUND, anps.resume, tmp_path)
    assert (tmp_path / "policy.safetensors").read_bytes() != finished


def test_a_python_environment_must_be_passed_again(tmp_path):
    anps.train(Counter, steps=ROUND, out=tmp_path, **SMALL)
    with pytest.raises(anps.UsageError, match="env="):
        anps.resume(tmp_path, steps=2 * ROUND)
    with pytest.raises(anps.UsageError, match="was trained on"):
        anps.resume(tmp_path, steps=2 * ROUND, env="CartPole-v1")
    assert anps.resume(tmp_path, steps=2 * ROUND, env=Counter).steps == 2 * ROUND


def test_step_counts_pass_two_to_the_31(algo, tmp_path):
    settings = SMALL | {"num_envs": 1, "rollout_steps": 8, "eval_every": 8}
    stop_at(8, anps.train, DEVICE, algo, steps=2**31 + 8, out=tmp_path, **settings)
    folder = Folder(tmp_path)
    tally = replace(load_tally(folder), steps=2**31 - 8, rounds=2**28 - 1)
    with unpacked(folder.read(CHECKPOINT), "") as (_, arrays):
        save_checkpoint(folder, arrays, tally)

    run = anps.resume(tmp_path)
    assert run.steps == 2_147_483_656
    assert run.metrics["steps"].tolist() == [8, 2**31, 2**31 + 8]
    assert (np.diff(run.metrics["learning_rate"]) <= 0).all()
    assert (run.metrics["learning_rate"] >= 0).all()


def test_a_new_budget_seed_or_rate_compiles_nothing_and_holds_no_more(algo, caplog):
    def held_at_first_report(**settings):
        held = []

        def measure(_):
            held.append(sum(array.nbytes for array in jax.live_arrays()))
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            anps.train(DEVICE, algo, callback=measure, **SMALL | settings)
        return held[0]

    make_room(share=0.4)  # Now, so that what earlier tests compiled is not dropped in between.
    short = held_at_first_report(steps=10**5)
    with jax.log_compiles():
        long = held_at_first_report(steps=10**9, seed=7, learning_rate=0.02, gamma=0.5)
        assert "Compiling" not in caplog.text
        held_at_first_report(hidden=[5 + len(algo)])
        assert "Compiling" in caplog.text
    assert long < short + 200_000


LONG = SMALL | {"steps": 6000 * ROUND, "eval_episodes": 2, "checkpoint_seconds": 0.3}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    anps.train(DEVICE, out=folder, **LONG)
    return contents(folder)


@pytest.mark.parametrize(
    ("how", "status"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 143), (signal.SIGKILL, -9)],
)
def test_a_signal_loses_and_doubles_no_row(how, status, unbroken, tmp_path):
    process = start("train", DEVICE, *flags(out=tmp_path, **LONG))
    wait_until(lambda: (tmp_path / "best.safetensors").exists())
    process.send_signal(how)
    stopped = finish(process)
    assert stopped.returncode == status
    assert "Traceback" not in stopped.stderr
    assert how == signal.SIGKILL or "anps resume" in stopped.stderr

    with (tmp_path / "metrics.csv").open("a") as metrics:
        metrics.write("9999,6")  # As a row cut off by a crash would be.
    anps.resume(tmp_path)
    assert contents(tmp_path) == unbroken


def test_a_full_disk(unbroken, tmp_path):
    process = start("train", DEVICE, *flags(out=tmp_path, **LONG))
    wait_until(lambda: (tmp_path / "best.safetensors").exists())
    limit = (tmp_path / "metrics.csv").stat().st_size + 1000
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (limit, limit))
    failed = finish(process)
    assert failed.returncode == 1
    assert "Can't write" in failed.stderr
    assert "Traceback" not in failed.stderr
    anps.resume(tmp_path)
    assert contents(tmp_path) == unbroken


def test_a_run_killed_before_its_first_checkpoint_starts_again(unbroken, tmp_path):
    (tmp_path / "config.toml").write_bytes(unbroken["config.toml"])
    anps.resume(tmp_path)
    assert contents(tmp_path) == unbroken


def test_two_processes_cannot_train_in_one_folder(tmp_path):
    anps.train(DEVICE, steps=ROUND, out=tmp_path, **SMALL)
    with Folder(tmp_path).locked():
        refused = command("resume", tmp_path, "--steps", "1k")
    assert refused.returncode == 2
    assert "Another process" in refused.stderr
