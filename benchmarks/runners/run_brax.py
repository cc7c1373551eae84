"""Train with `brax.training`'s PPO. Arguments: `brax`, and the work."""

import json
import sys
from functools import partial

import jax
from brax import envs
from brax.training.agents.ppo import networks, train

work = json.loads(sys.argv[2])

_, _, metrics = train.train(
    envs.get_environment(work["env"].removeprefix("brax/"), backend="positional"),
    num_timesteps=work["steps"],
    episode_length=1000,
    num_envs=work["num_envs"],
    unroll_length=work["rollout_steps"],
    batch_size=work["num_envs"] // work["minibatches"],
    num_minibatches=work["minibatches"],
    num_updates_per_batch=work["epochs"],
    learning_rate=work["learning_rate"],
    entropy_cost=work["entropy_coef"],
    discounting=0.99,
    clipping_epsilon=0.2,
    max_grad_norm=0.5,
    network_factory=partial(
        networks.make_ppo_networks,
        policy_hidden_layer_sizes=work["hidden"],
        value_hidden_layer_sizes=work["hidden"],
        activation=getattr(jax.nn, work["activation"]),
    ),
    seed=work["seed"],
    num_evals=3,  # Two halves: the first compiles, and it times the second itself.
    num_eval_envs=10,
)
result = {
    "steps_per_second": float(metrics["training/sps"]),
    "final_return": float(metrics["eval/episode_reward"]),
}
print(json.dumps(result))
