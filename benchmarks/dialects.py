"""A piece of work, as each library's own settings."""

from typing import Any

from measure import Job
from workloads import Work

MEMORY_SIZE = 64
_TARGET_EVERY = 512


def job_for(library: str, work: Work) -> Job:
    if library.startswith("anps"):
        exact = {"precision": "float32"} if library == "anps float32" else {}
        return Job("anps", work.algo, work.env, work.steps, _anps(work) | exact, work.seeds)
    dialect = _baselines if library in ("sb3", "sbx") else _brax if library == "brax" else _rejax
    return Job(library, work.algo, work.env, work.steps, dialect(work), work.seeds)


def _anps(work: Work) -> dict[str, Any]:
    names = "num_envs rollout_steps hidden activation torso learning_rate"
    # None of the peers does these by default.
    settings = {"anneal": False, "layer_norm": False, "normalize_observations": False}
    if work.batch_size:
        names += " batch_size update_every warmup_steps"
    else:
        names += " entropy_coef recurrent" + " epochs minibatches" * (work.algo == "ppo")
        settings |= {"initial_log_std": 0.0, "memory_size": MEMORY_SIZE}
    if work.algo == "ppo":
        settings |= {"gae_lambda": 0.95, "value_coef": 0.5}
    if work.algo == "dqn":
        settings |= {"double_q": False, "n_step": 1, "target_every": _TARGET_EVERY}
    return settings | {name: getattr(work, name) for name in names.split()}


def _baselines(work: Work) -> dict[str, Any]:
    """Each row's activation is already the default of both libraries."""
    settings = {"n_envs": work.num_envs, "learning_rate": work.learning_rate}
    network: dict[str, Any] = {"net_arch": work.hidden}
    if work.torso == "cnn":
        settings["policy"] = "CnnPolicy"
        network = {"features_extractor_kwargs": {"features_dim": work.hidden[0]}, "net_arch": []}
    if work.recurrent:
        settings["policy"], network["lstm_hidden_size"] = "MlpLstmPolicy", MEMORY_SIZE
    if work.batch_size:
        settings |= {
            "train_freq": work.rollout_steps,
            "gradient_steps": work.round_steps // work.update_every,
            "batch_size": work.batch_size,
            "learning_starts": work.warmup_steps,
        }
    else:
        settings |= {"n_steps": work.rollout_steps, "ent_coef": work.entropy_coef}
    if work.algo == "ppo":
        settings |= {"n_epochs": work.epochs, "batch_size": work.round_steps // work.minibatches}
    if work.algo == "dqn":
        settings["target_update_interval"] = _TARGET_EVERY
    return settings | {"policy_kwargs": network}


def _rejax(work: Work) -> dict[str, Any]:
    settings = {"num_envs": work.num_envs, "learning_rate": work.learning_rate}
    settings |= {"hidden": work.hidden, "activation": work.activation, "torso": work.torso}
    if work.batch_size:
        replay = {"batch_size": work.batch_size, "fill_buffer": work.warmup_steps}
        return settings | replay | {"polyak": 0.995}
    return settings | {
        "num_steps": work.rollout_steps,
        "num_epochs": work.epochs,
        "num_minibatches": work.minibatches,
        "ent_coef": work.entropy_coef,
        "max_grad_norm": 0.5,
    }


def _brax(work: Work) -> dict[str, Any]:
    return {
        "hidden": work.hidden,
        "activation": work.activation,
        "num_envs": work.num_envs,
        "unroll_length": work.rollout_steps,
        "batch_size": work.num_envs // work.minibatches,
        "num_minibatches": work.minibatches,
        "num_updates_per_batch": work.epochs,
        "learning_rate": work.learning_rate,
        "entropy_cost": work.entropy_coef,
        "discounting": 0.99,
        "clipping_epsilon": 0.2,
        "max_grad_norm": 0.5,
    }
