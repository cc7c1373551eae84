"""config.toml: every resolved setting, in a form that `--config` takes back."""

from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import tomli_w

from anps.errors import UsageError
from anps.runs import literals
from anps.runs.formats import FORMAT_VERSION, require_known_format
from anps.settings.files import read_toml
from anps.settings.resolve import Config

_LIBRARIES = (
    *("anps", "jax", "jaxlib", "equinox", "optax", "numpy", "gymnasium"),
    *("ale-py", "brax", "envpool", "gymnax", "mujoco", "playground"),
)


def config_text(config: Config) -> bytes:
    table = {
        "format_version": FORMAT_VERSION,
        "env": config.env,
        **literals.encode(config.values()),
    }
    return tomli_w.dumps(table | {"versions": _versions()}).encode()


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
    return env, literals.decode(values)


@cache
def _versions() -> dict[str, str]:
    return {name: it.version for name in _LIBRARIES for it in metadata.distributions(name=name)}
