"""Train with Stable-Baselines3 or SBX. Arguments: `sb3` or `sbx`, and the work."""

import importlib
import json
import statistics
import sys
import time

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

library, work = sys.argv[1], json.loads(sys.argv[2])
assert work["activation"] == "tanh", "the default of both libraries"
round_steps = work["num_envs"] * work["rollout_steps"]
round_starts = []


class Clock(BaseCallback):
    def _on_rollout_start(self) -> None:
        round_starts.append(time.perf_counter())

    def _on_step(self) -> bool:
        return True


model = importlib.import_module("stable_baselines3" if library == "sb3" else "sbx").PPO(
    "MlpPolicy",
    make_vec_env(work["env"], work["num_envs"], seed=work["seed"]),
    n_steps=work["rollout_steps"],
    n_epochs=work["epochs"],
    batch_size=round_steps // work["minibatches"],
    learning_rate=work["learning_rate"],
    ent_coef=work["entropy_coef"],
    policy_kwargs={"net_arch": work["hidden"]},
    seed=work["seed"],
    device="cpu",
)
model.learn(work["steps"], callback=Clock())

steady = round_starts[1:]  # The first round compiles.
result = {
    "steps_per_second": len(steady) * round_steps / (time.perf_counter() - steady[0]),
    "final_return": statistics.fmean(info["r"] for info in list(model.ep_info_buffer)[-4:]),
}
print(json.dumps(result))
