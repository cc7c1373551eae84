"""Each algorithm's settings, by its name."""

from pydantic.fields import FieldInfo

from anps.settings import off_policy, on_policy
from anps.settings.algorithms import AlgorithmSettings

ALGORITHM_SETTINGS: dict[str, type[AlgorithmSettings]] = {
    "sv-ppo": on_policy.SVPPOSettings,
    "ppo": on_policy.PPOSettings,
    "a2c": on_policy.A2CSettings,
    "reinforce": on_policy.ReinforceSettings,
    "dqn": off_policy.DQNSettings,
    "ddpg": off_policy.DDPGSettings,
    "td3": off_policy.TD3Settings,
    "sac": off_policy.SACSettings,
    "bc": off_policy.BCSettings,
    "sarsa": off_policy.SarsaSettings,
    "q-learning": off_policy.QLearningSettings,
}


def owners(setting: str) -> list[str]:
    return [algo for algo, schema in ALGORITHM_SETTINGS.items() if setting in schema.names()]


def all_fields() -> dict[str, FieldInfo]:
    """Each setting of any algorithm, as the first that has it defines it."""
    fields: dict[str, FieldInfo] = {}
    for schema in ALGORITHM_SETTINGS.values():
        fields |= {name: schema.model_fields[name] for name in schema.names() if name not in fields}
    return fields
