"""config.toml: every resolved setting, in a form that `--config` takes back."""

from importlib import metadata
from pathlib import Path
from typing import Any

import tomli_w

import anps
from anps.errors import UsageError
from anps.runs.formats import FORMAT_VERSION, require_known_format
from anps.settings.files import read_toml
from anps.settings.resolve import Config

_LIBRARIES = ("jax", "jaxlib", "equinox", "optax", "numpy", "gymnasium", "gymnax", "mujoco")


def config_text(config: Config) -> bytes:
    settings = config.run.model_dump(exclude_none=True) | config.algorithm.model_dump()
    settings["env_kwargs"] = config.run.env_kwargs
    table = {"format_version": FORMAT_VERSION, "env": config.env, **settings}
    try:
        return tomli_w.dumps(table | {"versions": _versions()}).encode()
    except TypeError as error:
        raise UsageError(
            f"env_kwargs can't be saved in config.toml: {error}. Use numbers, text, booleans, "
            "lists and tables, or pass a function that makes the environment."
        ) from None


def read_config(path: Path) -> tuple[str | None, dict[str, Any]]:
    """The environment that a settings file names, if any, and its settings."""
    values = read_toml(path)
    require_known_format(values.pop("format_version", FORMAT_VERSION), str(path))
    values.pop("versions", None)
    env = values.pop("env", None)
    if not isinstance(env, str | None):
        raise UsageError(
            f'In {path}, env should be a name such as "CartPole-v1". '
            "Constructor arguments go under [env_kwargs]."
        )
    return env, values


def _versions() -> dict[str, str]:
    installed = {
        name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)
    }
    return {"anps": anps.__version__, **installed}
