import json
import os
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np

from anps.algos.registry import algorithm_for
from anps.envs.lookup import find
from anps.envs.protocols import DeviceSource
from anps.runs.plan import plan_new
from anps.settings.algorithms import PPOSettings
from anps.training.compiled import jit
from anps.training.device_collector import collect, start_envs
from anps.training.driver import Driver
from anps.training.host_collector import HostCollector

TOYS = Path(__file__).with_name("toy_envs.py")
SMALL = {"num_envs": 4, "rollout_steps": 16, "epochs": 4, "minibatches": 2, "hidden": [16]}
ROUND = 64
KEY = np.zeros(2, np.uint32)


def rollouts(env, count=3, steps=7, num_envs=2, env_kwargs=None, **settings):
    source = find(env, env_kwargs or {})
    settings = PPOSettings(num_envs=num_envs, rollout_steps=steps, hidden=[4], **settings)
    algorithm = algorithm_for(settings)
    agent = algorithm.init(source.spaces, KEY).agent
    if isinstance(source, DeviceSource):
        envs = jit(start_envs, static_argnums=(0, 2))(source.env, agent, num_envs, KEY)
        for _ in range(count):
            envs, *result = jit(collect, static_argnums=(0, 3))(source.env, agent, envs, steps, KEY)
            yield jax.device_get(result)
    else:
        collector = HostCollector(source.open(num_envs, 1), source.spaces, algorithm)
        for _ in range(count):
            yield collector.collect(agent, KEY, 0)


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
