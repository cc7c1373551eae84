"""Train with Stable-Baselines3 or SBX. The argument is the job."""

import importlib
import json
import math
import os
import statistics
import sys
import time

import torch
from stable_baselines3.common import callbacks, env_util, torch_layers, vec_env

job = json.loads(sys.argv[1])
settings, name = job["settings"], job["env"]
count, policy = settings.pop("n_envs", 1), settings.pop("policy", "MlpPolicy")
marks = []


class Clock(callbacks.BaseCallback):
    def _on_rollout_start(self) -> None:
        marks.append((time.perf_counter(), self.model.num_timesteps))

    def _on_step(self) -> bool:
        return True


class SmallCNN(torch_layers.BaseFeaturesExtractor):
    def __init__(self, space: object, features_dim: int) -> None:
        super().__init__(space, features_dim)
        nn = torch.nn
        convolution, dense = nn.Conv2d(space.shape[2], 16, 3), nn.Linear(8 * 8 * 16, features_dim)
        self.layers = nn.Sequential(convolution, nn.ReLU(), nn.Flatten(), dense, nn.ReLU())

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.layers(images.permute(0, 3, 1, 2))


if name.startswith("ALE/"):
    importlib.import_module("ale_py")
    game = name.removeprefix("ALE/").replace("-v5", "NoFrameskip-v4")
    apart = {"vec_env_cls": vec_env.SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    options = apart if len(os.sched_getaffinity(0)) > 1 else {}
    env = vec_env.VecFrameStack(env_util.make_atari_env(game, count, job["seed"], **options), 4)
else:
    if name.endswith("-MinAtar"):
        importlib.import_module("minatar.gym").register_envs()
        name = name.replace("gymnax/", "MinAtar/").replace("-MinAtar", "-v1")
        settings["policy_kwargs"]["features_extractor_class"] = SmallCNN
    env = env_util.make_vec_env(name, count, seed=job["seed"])

for setting in settings.pop("falling", []):
    settings[setting] = lambda left, first=settings[setting]: first * left
package = {"sb3": "stable_baselines3", "sbx": "sbx"}[job["library"]]
package, algo = (
    ("sb3_contrib", "RecurrentPPO") if "Lstm" in policy else (package, job["algo"].upper())
)
model = getattr(importlib.import_module(package), algo)(policy, env, seed=job["seed"], **settings)

watchers = [Clock()]
if job["goal"]:
    stop = callbacks.StopTrainingOnRewardThreshold(job["goal"])
    games, every = env_util.make_vec_env(name, 10, seed=1000), job["eval_every"] // count
    watchers.append(callbacks.EvalCallback(games, stop, n_eval_episodes=10, eval_freq=every))
model.learn(job["steps"], callback=watchers)

start, steps_at_start = marks[len(marks) // 4]  # The first quarter holds compilation and warm-up.
latest = [info["r"] for info in model.ep_info_buffer][-4:] or [math.nan]
result = {
    "steps_per_second": (model.num_timesteps - steps_at_start) / (time.perf_counter() - start),
    "final_return": watchers[1].last_mean_reward if job["goal"] else statistics.fmean(latest),
}
print(json.dumps(result))
