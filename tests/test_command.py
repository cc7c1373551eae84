import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
from support import ROUND, SMALL, TOYS, command, flags, start

from anps.cli import main

BRIEF = flags(steps=4 * ROUND, **SMALL)


@pytest.fixture
def anps_here(capfd, tmp_path, monkeypatch):
    """The command in this process: (status, standard output, standard error)."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main.run([str(word) for word in words]), *capfd.readouterr())


def test_json_is_all_that_reaches_standard_output(tmp_path):
    kwargs = ["--env-kwargs", "length=2", "reward=2.5"]
    trained = command("train", f"{TOYS}:Chatty", *BRIEF, *kwargs, "--json", cwd=tmp_path)
    result = json.loads(trained.stdout)
    assert result.keys() >= {"run", "env", "algo", "steps", "seconds", "eval_return", "commits"}
    assert (result["algo"], result["steps"], result["eval_return"]) == ("sv-ppo", 256, 5)
    assert "from C" in trained.stderr
    assert "steps 256" in trained.stderr
    assert "\x1b" not in trained.stderr

    evaluated = command("eval", tmp_path / result["run"], "--episodes", 3, "--json")
    assert json.loads(evaluated.stdout).items() >= {"mean_return": 5, "returns": [5] * 3}.items()


def test_an_environments_arguments_come_back_exactly(anps_here):
    env = f"{os.path.relpath(TOYS)}:Picky"
    anps_here("train", env, *BRIEF, "--env-kwargs", "goal=(3,0)", "extra=None", "--out", "a")
    assert json.loads(anps_here("resume", "a", "--steps", 999, "--json")[1])["eval_return"] == 1
    for again in ([], ["--env", env]):
        assert json.loads(anps_here("eval", "a", *again, "--json")[1])["mean_return"] == 1
    assert "without the run's arguments" in anps_here("eval", "a", "--env", "toy_envs:Counter")[2]


def test_each_run_gets_a_new_folder(anps_here, tmp_path):
    outputs = [anps_here("train", "CartPole-v1", "--algo", "ppo", *BRIEF)[1] for _ in range(2)]
    assert "runs/CartPole-v1-ppo-2" in outputs[1]
    assert "commits" not in outputs[1]
    assert {path.name for path in (tmp_path / "runs/CartPole-v1-ppo-1").iterdir()} == {
        "config.toml",
        "metrics.csv",
        "policy.safetensors",
        "best.safetensors",
        "report.html",
        "checkpoint",
    }


def test_the_parent_of_seeds_works_wherever_a_run_does(anps_here):
    anps_here("train", "gymnax/CartPole-v1", *BRIEF, "--seeds", 2, "--out", "group")
    _, out, err = anps_here("resume", "group", "--steps", 6 * ROUND, "--json")
    assert [run["steps"] for run in json.loads(out)["runs"]] == [6 * ROUND] * 2
    assert "new total" in err

    pooled = json.loads(anps_here("eval", "group", "--episodes", 3, "--best", "--json")[1])
    alone = anps_here("eval", "group/seed-1/best.safetensors", "--episodes", 3, "--json")[1]
    assert pooled["returns"][3:] == json.loads(alone)["returns"]


def test_a_relative_environment_file_resumes_from_anywhere(anps_here, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("from toy_envs import Counter as Mine")
    anps_here("train", "mine.py:Mine", *BRIEF, "--out", "run")
    monkeypatch.chdir(tmp_path / "run")
    assert anps_here("resume", ".", "--steps", 5 * ROUND)[0] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train", "Name an environment"),
        ("trian CartPole-v1", "Did you mean 'train'"),
        ("train CartPole-v1 --learning-rte 1", "Did you mean '--learning-rate'"),
        ("train CartPole-v1 --lr 1", "Did you mean '--learning-rate'"),
        ("train CartPole-v1 --gamma", "expected one argument"),
        ("train CartPole-v1 --gamma high", "gamma can't be 'high'"),
        ("train CartPole-v1 --config missing.toml", "Can't read missing.toml"),
        ("train CartPole-v1 --env-kwargs g", "KEY=VALUE"),
        ("train CartPole-v1 --num-envs 20k --rollout-steps 1", "limit"),
        ("train CartPole-v1 --out /dev/null/run", "Can't write"),
        ("train CartPole-v9", "CartPole-v1"),
        ("resume nowhere", "no folder"),
        ("eval .", "not a run folder"),
        ("eval . --episodes 0", "episodes can't be"),
    ],
)
def test_a_mistake_exits_2_and_writes_nothing(anps_here, tmp_path, words, message):
    status, out, err = anps_here(*words.split())
    assert (status, out) == (2, "")
    assert message in err
    assert not list(tmp_path.iterdir())


def test_a_failure_exits_1(anps_here):
    status, _, err = anps_here("train", f"{TOYS}:Faulty", "--env-kwargs", '{"fault": "raise"}')
    assert status == 1
    assert "fell over" in err
    assert "anps resume runs/Faulty-sv-ppo-1" in err


def test_list(anps_here):
    listed = json.loads(anps_here("list", "breakout", "--json")[1])
    assert listed["environments"]["gymnax"] == ["gymnax/Breakout-MinAtar"]
    assert "HalfCheetah-v5" in anps_here("list")[1]


def test_help_does_not_import_jax():
    words = [sys.executable, "-X", "importtime", "-m", "anps", "train", "--help"]
    shown = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "--gae-lambda" in shown.stdout
    assert "pydantic" in shown.stderr
    assert "jax" not in shown.stderr


def test_a_terminal_gets_the_live_display(tmp_path):
    ours, theirs = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    process = start("train", "CartPole-v1", *BRIEF, stderr=theirs, cwd=tmp_path, env=variables)
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            screen += chunk
    assert process.wait() == 0
    for expected in ("━", "100%", "behaviour", "eval", "commits", "steps/s", "left"):
        assert expected in screen.decode()
