"""What a study compares: environments × arms, with the settings that they share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from anps.errors import UsageError
from anps.runs import literals
from anps.runs.config_file import read_config
from anps.runs.formats import FORMAT_VERSION
from anps.runs.store import CONFIG, Folder
from anps.settings.resolve import foreign_names, merge, tidy

STUDY = "study.toml"
_DEFAULT_ALGOS = ("ppo", "sv-ppo")
_DEFAULT_SEEDS = 5


@dataclass(frozen=True)
class Design:
    envs: list[Any]
    shared: dict[str, Any]
    variants: dict[str, dict[str, Any]]

    def settings(self, arm: str) -> dict[str, Any]:
        """The shared settings that the arm's algorithm has, under the arm's own."""
        own = self.variants[arm]
        unused = foreign_names((self.shared | own).get("algo"))
        return merge({k: v for k, v in self.shared.items() if k not in unused}, own)

    def text(self, env_names: list[str]) -> bytes:
        table = {
            "format_version": FORMAT_VERSION,
            "envs": env_names,
            **literals.encode(self.shared),
        }
        variants = {name: literals.encode(settings) for name, settings in self.variants.items()}
        return tomli_w.dumps(table | {"variants": variants}).encode()


def design_study(
    envs: Sequence[Any],
    algos: Sequence[str],
    variants: Mapping[str, Mapping[str, Any]],
    file: Path | None,
    given: Mapping[str, Any],
) -> Design:
    """Arguments win over the file: environments and arms given there replace the file's."""
    env_in_file, from_file = read_config(file) if file else (None, {})
    envs_in_file = from_file.pop("envs", [env_in_file] if env_in_file else [])
    arms = {algo: {"algo": algo} for algo in algos} | dict(variants)
    variants_in_file = from_file.pop("variants", {algo: {"algo": algo} for algo in _DEFAULT_ALGOS})
    arms = arms or variants_in_file
    envs = envs or envs_in_file
    if not envs or isinstance(envs, str):
        raise UsageError("Name a list of environments, as in: anps compare CartPole-v1 Acrobot-v1")
    _check_arms(arms)

    shared = {"seeds": _DEFAULT_SEEDS} | tidy(from_file) | tidy(given)
    own = {name: tidy(literals.decode(settings)) for name, settings in arms.items()}
    design = Design(list(envs), shared, own)
    used = {name for arm in arms for name in design.settings(arm)}
    for name in shared.keys() - used:
        raise UsageError(f"No arm of this study has the setting '{name}'.")
    return design


def require_no_results(folder: Folder) -> None:
    if folder.has(CONFIG) or folder.has(STUDY):
        raise UsageError(f"{folder.path} holds a run or a study. Choose another folder.")


def _check_arms(arms: Any) -> None:
    if not isinstance(arms, dict) or not all(isinstance(each, Mapping) for each in arms.values()):
        raise UsageError("Give each variant a table of its settings, as in [variants.fast].")
    if len(arms) < 2:
        raise UsageError("A comparison needs at least two algorithms or variants.")
    for name in arms:
        if not re.fullmatch(r"\w[\w.+=-]{0,60}", name):
            raise UsageError(f"A variant's name is its folder's, so '{name}' won't do. Use a word.")
