"""Train with `brax.training`'s PPO. The argument is the job."""

import json
import sys
from functools import partial

import jax
from brax import envs
from brax.training.agents.ppo import networks, train

job = json.loads(sys.argv[1])
hidden, activation = job["settings"].pop("hidden"), job["settings"].pop("activation")

_, _, metrics = train.train(
    envs.get_environment(job["env"].removeprefix("brax/"), backend="positional"),
    num_timesteps=job["steps"],
    episode_length=1000,
    network_factory=partial(
        networks.make_ppo_networks,
        policy_hidden_layer_sizes=hidden,
        value_hidden_layer_sizes=hidden,
        activation=getattr(jax.nn, activation),
    ),
    seed=job["seed"],
    num_evals=3,  # Two halves: the first compiles, and it times the second itself.
    num_eval_envs=10,
    **job["settings"],
)
result = {
    "steps_per_second": float(metrics["training/sps"]),
    "final_return": float(metrics["eval/episode_reward"]),
}
print(json.dumps(result))
