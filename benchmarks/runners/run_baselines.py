"""Train with Stable-Baselines3 or SBX. Arguments: `sb3` or `sbx`, and the work."""

import importlib
import json
import math
import os
import statistics
import sys
import time

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

library, work = sys.argv[1], json.loads(sys.argv[2])
is_atari = work["env"].startswith("ALE/")
assert work["activation"] == ("relu" if is_atari else "tanh"), "the default of both libraries"
round_steps = work["num_envs"] * work["rollout_steps"]
round_starts = []


class Clock(BaseCallback):
    def _on_rollout_start(self) -> None:
        round_starts.append(time.perf_counter())

    def _on_step(self) -> bool:
        return True


if is_atari:
    importlib.import_module("ale_py")
    game = work["env"].removeprefix("ALE/").replace("-v5", "NoFrameskip-v4")
    kind = SubprocVecEnv if len(os.sched_getaffinity(0)) > 1 else DummyVecEnv
    options = {"vec_env_kwargs": {"start_method": "fork"}} if kind is SubprocVecEnv else {}
    games = make_atari_env(game, work["num_envs"], work["seed"], vec_env_cls=kind, **options)
    env = VecFrameStack(games, 4)
else:
    env = make_vec_env(work["env"], work["num_envs"], seed=work["seed"])

model = importlib.import_module("stable_baselines3" if library == "sb3" else "sbx").PPO(
    "CnnPolicy" if is_atari else "MlpPolicy",
    env,
    n_steps=work["rollout_steps"],
    n_epochs=work["epochs"],
    batch_size=round_steps // work["minibatches"],
    learning_rate=work["learning_rate"],
    ent_coef=work["entropy_coef"],
    policy_kwargs={} if is_atari else {"net_arch": work["hidden"]},
    seed=work["seed"],
    device="cpu",
)
model.learn(work["steps"], callback=Clock())

steady = round_starts[1:]  # The first round compiles.
result = {
    "steps_per_second": len(steady) * round_steps / (time.perf_counter() - steady[0]),
    "final_return": statistics.fmean(
        [info["r"] for info in model.ep_info_buffer][-4:] or [math.nan]
    ),
}
print(json.dumps(result))
