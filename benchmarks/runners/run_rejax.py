"""Train with rejax, with `vmap` over seeds as it documents. Arguments: `rejax`, and the work."""

import json
import sys
import time

import jax
from rejax import PPO
from rejax.evaluate import evaluate

work = json.loads(sys.argv[2])
algorithm = PPO.create(
    env=work["env"].removeprefix("gymnax/"),
    agent_kwargs={"activation": work["activation"], "hidden_layer_sizes": work["hidden"]},
    num_envs=work["num_envs"],
    num_steps=work["rollout_steps"],
    num_epochs=work["epochs"],
    num_minibatches=work["minibatches"],
    learning_rate=work["learning_rate"],
    ent_coef=work["entropy_coef"],
    max_grad_norm=0.5,
    total_timesteps=work["steps"],
    eval_freq=work["steps"],
    skip_initial_evaluation=True,
).replace(eval_callback=lambda *_: 0.0)  # Evaluated below, outside the timing.


def score(state: object, key: jax.Array) -> jax.Array:
    env, params = algorithm.env, algorithm.env_params
    return evaluate(algorithm.make_act(state), key, env, params, 10, params.max_steps_in_episode)[1]


train, key = algorithm.train, jax.random.PRNGKey(work["seed"])
if work["seeds"] > 1:
    train, score, key = jax.vmap(train), jax.vmap(score), jax.random.split(key, work["seeds"])
compiled = jax.jit(train).lower(key).compile()
started = time.perf_counter()
state, _ = jax.block_until_ready(compiled(key))
result = {
    "steps_per_second": work["seeds"] * work["steps"] / (time.perf_counter() - started),
    "final_return": float(jax.jit(score)(state, key).mean()),
}
print(json.dumps(result))
