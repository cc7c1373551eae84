"""The base of every group of settings, and validation with messages for people."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from anps.errors import UsageError, listed, suggest

# What other libraries call our settings, to suggest the right one.
NAMES_ELSEWHERE = {
    "alpha": "learning_rate initial_temperature",
    "batch_size": "minibatches",
    "clip_range": "clip",
    "ent_coef": "entropy_coef initial_temperature",
    "exploration_final_eps": "epsilon_end",
    "exploration_initial_eps": "epsilon_start",
    "learning_starts": "warmup_steps",
    "lr": "learning_rate",
    "n_steps": "rollout_steps n_step",
    "net_arch": "hidden",
    "num_steps": "rollout_steps",
    "target_policy_noise": "target_noise",
    "target_update_interval": "target_every",
    "total_timesteps": "steps",
    "vf_coef": "value_coef",
}
_PACE = " Set update_every, the environment steps for each update: train_freq / gradient_steps."
_EXPLAINED = {
    "gradient_steps": _PACE,
    "train_freq": _PACE,
    "target_noise_clip": " That noise is always cut at 2.5 times target_noise.",
}


def advice(name: str, known: Collection[str], spell: Callable[[str], str] = str) -> str:
    """What an unknown setting may have meant. `spell` gives a name as it is in `known`."""
    meant = [f"'{x}'" for x in map(spell, NAMES_ELSEWHERE.get(name, "").split()) if x in known]
    if meant:
        return f" Did you mean {listed(meant, 'or')}?"
    return _EXPLAINED.get(name) or suggest(spell(name), known)


class Settings(BaseModel):
    """Each field is a keyword, a flag and a TOML key; its docstring is its help."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate those of `values` that belong to this group."""
        try:
            return cls(**{name: values[name] for name in cls.model_fields if name in values})
        except ValidationError as error:
            problems = [_explain(problem) for problem in error.errors()]
            raise UsageError("\n".join(problems)) from None

    @classmethod
    def parse_strictly(cls, values: Mapping[str, Any]) -> Self:
        """For a group that stands alone, where any other name is a mistake."""
        for name in values.keys() - cls.model_fields.keys():
            raise UsageError(f"There is no option '{name}'.{suggest(name, cls.model_fields)}")
        return cls.parse(values)


def _explain(problem: Mapping[str, Any]) -> str:
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{problem['loc'][0]} can't be {problem['input']!r}: {reason}."
