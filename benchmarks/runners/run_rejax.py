"""Train with rejax, with `vmap` over seeds as it documents. The argument is the job."""

import json
import math
import os
import sys
import time

import jax
import optax
import rejax
from flax import linen
from rejax.evaluate import evaluate

job = json.loads(sys.argv[1])
settings = job["settings"]
hidden, activation = tuple(settings.pop("hidden", (64, 64))), settings.pop("activation")
has_cnn, falling_updates = settings.pop("torso", "mlp") == "cnn", settings.pop("falling", None)


class SmallCNN(rejax.networks.MLP):
    @linen.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        features = self.activation(linen.Conv(16, (3, 3), padding="VALID")(images))
        return self.activation(linen.Dense(*hidden)(features.reshape(len(images), -1)))


class Actor(rejax.networks.DiscretePolicy):
    def setup(self) -> None:
        self.features = SmallCNN(hidden, self.activation)
        self.action_logits = linen.Dense(self.action_dim)


class Critic(rejax.networks.MLP):
    @linen.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        return linen.Dense(1)(SmallCNN(hidden, self.activation)(images))[:, 0]


def most_likely(actor: linen.Module, observations: jax.Array) -> jax.Array:
    action = actor._action_dist(observations).mode()
    return actor.action_scale * jax.numpy.tanh(action) if job["algo"] == "sac" else action


def score(state: object, key: jax.Array) -> jax.Array:
    """A goal is judged on the most likely actions, as the other libraries judge it."""

    def greedy(observation: jax.Array, _: jax.Array) -> jax.Array:
        if algorithm.normalize_observations:
            observation = algorithm.normalize_obs(state.obs_rms_state, observation)
        weights = state.actor_ts.params
        return algorithm.actor.apply(weights, observation[None], method=most_likely).squeeze()

    env, params = algorithm.env, algorithm.env_params
    act = greedy if job["goal"] else algorithm.make_act(state)
    return evaluate(act, key, env, params, 10, params.max_steps_in_episode)[1]


def report(mean: float, steps_per_second: float = math.nan) -> None:
    print(
        json.dumps({"steps_per_second": steps_per_second, "final_return": float(mean)}), flush=True
    )


def stop_at_goal(mean: float) -> None:
    if mean >= job["goal"]:
        report(mean)
        os._exit(0)  # Nothing else ends its one compiled call.


def watch(_: object, state: object, key: jax.Array) -> float:
    if job["goal"]:
        jax.debug.callback(stop_at_goal, score(state, key).mean())
    return 0.0


if job["env"].startswith("brax/"):
    settings["env_params"] = {"backend": "positional"}
if falling_updates:
    settings["learning_rate"] = optax.linear_schedule(settings["learning_rate"], 0, falling_updates)
algorithm = rejax.get_algo(job["algo"]).create(
    env=job["env"].removeprefix("gymnax/"),
    total_timesteps=job["steps"],
    eval_freq=job["eval_every"] or job["steps"],
    skip_initial_evaluation=True,
    **settings,
)
# Not every algorithm of its takes the layers as a setting.
layers = {"hidden_layer_sizes": hidden, "activation": getattr(linen, activation)}
actor, critic = algorithm.actor.clone(**layers), algorithm.critic.clone(**layers)
if has_cnn:
    actor, critic = Actor(actor.action_dim, **layers), Critic(**layers)
algorithm = algorithm.replace(actor=actor, critic=critic, eval_callback=watch)

train, scores, key = algorithm.train, score, jax.random.PRNGKey(job["seed"])
if job["seeds"] > 1:
    train, scores, key = jax.vmap(train), jax.vmap(score), jax.random.split(key, job["seeds"])
compiled = jax.jit(train).lower(key).compile()
started = time.perf_counter()
state, _ = jax.block_until_ready(compiled(key))
seconds = time.perf_counter() - started
# Steps before its first update cost next to nothing.
steps = int(state.global_step.sum()) - job["seeds"] * settings.get("fill_buffer", 0)
report(jax.jit(scores)(state, key).mean(), steps / seconds)
