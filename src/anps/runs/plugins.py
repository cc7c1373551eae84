"""Finding the code of a user's own network or gate."""

from anps.envs import user_code
from anps.errors import UsageError
from anps.settings.base import Settings
from anps.settings.values import Plugin


def with_code[Group: Settings](settings: Group) -> Group:
    plugins = {name: x for name, x in settings if isinstance(x, Plugin) and x.code is None}
    return settings.model_copy(update={name: _load(name, x.name) for name, x in plugins.items()})


def _load(setting: str, reference: str) -> Plugin:
    if user_code.is_python_object(reference):
        raise UsageError(
            f"This run's {setting} was the Python object {reference}. Pass it again: {setting}= in "
            f"Python, or --{setting} FILE.py:NAME."
        )
    reference = user_code.absolute(reference)
    place, _, attribute = reference.rpartition(":")
    return Plugin(
        reference, user_code.load_attribute(user_code.load_module(place), place, attribute)
    )
