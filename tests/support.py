import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import jax
import numpy as np
import pytest

import anps
from anps.algos.registry import algorithm_for
from anps.envs.lookup import find
from anps.envs.protocols import DeviceSource
from anps.networks.kinds import build_agent
from anps.runs.formats import unpacked
from anps.runs.plan import plan_new
from anps.runs.store import CHECKPOINT
from anps.settings.algorithms import NetworkSettings
from anps.settings.on_policy import PPOSettings
from anps.training.collector import TrainState
from anps.training.compiled import jit
from anps.training.device_collector import collect, start_envs
from anps.training.driver import Driver
from anps.training.host_collector import HostCollector
from anps.training.packed import packed

TOYS = Path(__file__).with_name("toy_envs.py")
SMALL = {"num_envs": 4, "rollout_steps": 16, "epochs": 4, "minibatches": 2, "hidden": [16]}
ROUND = 64
KEY = np.zeros(2, np.uint32)


def rollouts(env, count=3, steps=7, num_envs=2, env_kwargs=None, **settings):
    source = find(env, env_kwargs or {})
    settings = PPOSettings(num_envs=num_envs, rollout_steps=steps, hidden=[4], **settings)
    algorithm = algorithm_for(settings)
    state = algorithm.init(source.spaces, KEY)
    agent = state.agent
    if isinstance(source, DeviceSource):
        envs = jit(start_envs, static_argnums=(0, 2))(source.env, agent, num_envs, KEY)
        for _ in range(count):
            envs, *result = jit(collect, static_argnums=(0, 3))(source.env, agent, envs, steps, KEY)
            yield jax.device_get(result)
    else:
        collector = HostCollector(source.open(num_envs, 1), source.spaces, algorithm, (None,))
        for _ in range(count):
            yield collector.gather(packed(TrainState(state, KEY, None)), 0)[1:]


def flags(**settings):
    return [
        str(word)
        for name, value in settings.items()
        for word in (f"--{name}", *(value if isinstance(value, list) else [value]))
    ]


def start(*words, **options):
    command = [sys.executable, "-m", "anps", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes | options)


def finish(process):
    out, err = process.communicate(timeout=300)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def command(*words, **options):
    return finish(start(*words, **options))


def optimised():
    """The environment for a command that trains for long enough to repay a full compilation."""
    return {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"}


def trained_return(env, folder, **settings):
    words = flags(**settings, eval_every=10**6)
    result = command("train", env, *words, "--json", cwd=folder, env=optimised())
    return json.loads(result.stdout)["eval_return"]


def wait_until(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def driver_for(env, **settings):
    plan = plan_new(env, None, SMALL | settings)
    return Driver(plan.config, plan.source)


def states_by_round(env, rounds, **settings):
    """The driver, and each round's chunk."""
    driver = driver_for(env, steps=rounds * ROUND, eval_every=ROUND, eval_episodes=1, **settings)
    return driver, list(driver.run(driver.initial_state(), 0))


def same_trees(one, other):
    return jax.tree.all(jax.tree.map(np.array_equal, one, other))


class StopAt:
    """A callback that presses Ctrl-C."""

    def __init__(self, steps):
        self.steps = steps

    def __call__(self, progress):
        if progress.steps >= self.steps:
            raise KeyboardInterrupt


def contents(folder):
    with unpacked((folder / CHECKPOINT).read_bytes(), "") as (_, arrays):
        state = {name: array.tobytes() for name, array in arrays.items()}
    names = ("metrics.csv", "policy.safetensors", "best.safetensors", "config.toml")
    return state | {name: (folder / name).read_bytes() for name in names}


def stop_at(steps, function, /, *arguments, **options):
    with pytest.raises(KeyboardInterrupt):
        function(*arguments, callback=StopAt(steps), **options)


def some_policy(env, kind=None, **settings):
    """With every weight and statistic away from where it starts."""
    spaces, random = find(env, {}).spaces, np.random.default_rng(0)
    settings = NetworkSettings.parse({"hidden": [8]} | settings)
    shapes = jax.eval_shape(lambda: build_agent(spaces, settings, KEY, kind))

    def filled(path, like):
        values = random.normal(0, (like.size / (like.shape or [1])[0]) ** -0.5, like.shape)
        if "epsilon" in str(path):
            return np.float32(0.3)
        return np.float32(np.abs(values) + 0.5 if "moments" in str(path) else values)

    return anps.Policy(jax.tree.map_with_path(filled, shapes), spaces, 0)


def collected_by_minari(env, choose, folder, episodes=40):
    """A dataset that Minari's own collector wrote, of the actions that `choose` gives."""
    import minari

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setenv("MINARI_DATASETS_PATH", str(folder))
        collector = minari.DataCollector(env)
        for seed in range(episodes):
            seen, ended = collector.reset(seed=seed)[0], False
            while not ended:
                seen, _, terminated, truncated, _ = collector.step(choose(seen))
                ended = terminated or truncated
        collector.create_dataset("theirs-v0")
    return folder / "theirs-v0"
