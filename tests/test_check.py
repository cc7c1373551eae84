"""`anps check` finds each kind of fault, and none where there is none."""

import json

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from messy_envs import Everything, Guarded
from support import TOYS, command

import anps


class Walk(gymnasium.Env):
    observation_space, action_space = Box(-1e9, 1e9, (2,)), Discrete(2)

    def __init__(self, flaw=None):
        self.flaw, self.total = flaw, 0
        if flaw == "narrow":
            self.observation_space = Box(-1, 1, (2,))
        if flaw == "bytes":
            self.observation_space = Box(0, 255, (2,), np.uint8)
        if flaw == "unbounded":
            self.action_space = Box(-np.inf, np.inf, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=None if self.flaw == "unseeded" else seed)
        if self.flaw == "global" and seed is not None:
            np.random.seed(seed)
        if self.flaw == "reseeded":
            self.np_random = np.random.default_rng(seed)
        self.time = 0
        return self.show(), {}

    def step(self, action):
        self.time, self.total = self.time + 1, self.total + 1
        is_over = self.time == {"endless": -1, "reseeded": 400}.get(self.flaw, 20)
        rewards = {
            "nan": np.nan if self.time == 7 else 1,
            "silent": 0,
            "jackpot": 1 + 1e8 * is_over,
        }
        ends = (is_over, False) if self.flaw == "terminates" else (False, is_over)
        return self.show(), rewards.get(self.flaw, 1.0), *ends, [] if self.flaw == "info" else {}

    def show(self):
        noise = (np.random if self.flaw == "global" else self.np_random).normal()
        shown = {"tiny": 1e-9 * noise, "bytes": 0.5}
        shown |= {"huge": 1e7 * noise, "offset": 1e7 + noise, "leaky": self.total}
        return np.float32([0, shown.get(self.flaw, noise)])


def findings(env, **env_kwargs):
    # Even a busy machine must get to the end of that flaw's long episode.
    seconds = 5 if env_kwargs.get("flaw") == "reseeded" else 0.1
    return anps.check(env, env_kwargs=env_kwargs, seconds=seconds).findings


@pytest.mark.parametrize(
    ("flaw", "level", "kind", "words"),
    [
        ("narrow", "problem", "space", "entry 1"),
        ("nan", "problem", "nan", "step 7"),
        ("unseeded", "problem", "seed", "super().reset(seed=seed)"),
        ("leaky", "problem", "seed", "reset"),
        ("global", "problem", "seed", "share a random generator"),
        ("reseeded", "problem", "seed", "not the next"),
        ("bytes", "problem", "space", "returned 0.5"),
        ("tiny", "warning", "scale", "at most"),
        ("endless", "warning", "time limit", "No episode ended"),
        ("terminates", "warning", "time limit", "step 20"),
        ("huge", "warning", "scale", "entry 1"),
        ("offset", "warning", "scale", "32 bits"),
        ("jackpot", "warning", "scale", "usually about 1"),
        ("unbounded", "warning", "scale", "no real bounds"),
        ("silent", "warning", "reward", "was 0"),
        ("info", "warning", "gymnasium", "dictionary"),
    ],
)
def test_each_flaw_is_found_alone(flaw, level, kind, words):
    (finding,) = findings(Walk, flaw=flaw)
    assert (finding.level, finding.kind) == (level, kind)
    assert words in finding.message + finding.fix


@pytest.mark.parametrize(
    "env", [Walk, Walk(), "CartPole-v1", "Hopper-v5", "gymnax/Pendulum-v1", "envpool/Pendulum-v1"]
)
def test_sound_environments_have_no_findings(env):
    assert findings(env) == []


@pytest.mark.parametrize(
    "env", [Guarded, Everything, gymnasium.vector.SyncVectorEnv([Guarded] * 2)]
)
def test_masks_are_obeyed_and_nested_spaces_understood(env):
    assert anps.check(env, seconds=0.1).ok


def test_the_command_exits_with_1_on_a_problem():
    result = command("check", f"{TOYS}:Faulty", "--env-kwargs", "fault=old api", "--json")
    assert result.returncode == 1
    assert "At step 100" in json.loads(result.stdout)["findings"][0]["message"]
