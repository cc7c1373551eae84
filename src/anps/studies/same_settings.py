"""Refusing to go on in a folder that was begun with other settings."""

import tomllib

from anps.errors import UsageError
from anps.runs.config_file import config_text
from anps.runs.store import Store
from anps.settings.files import read_toml
from anps.settings.resolve import Config

NO_EFFECT = {"versions", "checkpoint_seconds", "devices", "processes", "tensorboard"}
"""On what a run learns."""


def require_same_settings(config: Config, store: Store, name: str) -> None:
    if not (store.path and store.has(name)):
        return
    wanted, fields = (
        tomllib.loads(config_text(config).decode()),
        type(config.algorithm).model_fields,
    )
    # A run from before a setting existed behaved as its default does.
    defaults = {key: field.default for key, field in fields.items() if key in wanted}
    found = defaults | read_toml(store.path / name)
    for key in [key for key in wanted | found if key not in NO_EFFECT]:
        if found.get(key) != wanted.get(key):
            raise UsageError(
                f"{store.path} was trained with {key} = {found.get(key)}, and this asks for "
                f"{wanted.get(key)}. Choose another folder."
            )
