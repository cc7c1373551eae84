"""Flags made from the settings' definitions.

Values stay text here, so that flags, files and keywords are all validated by the same code.
"""

import argparse
import ast
import json
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic.fields import FieldInfo

from anps.errors import UsageError, listed
from anps.settings.base import Settings, advice
from anps.settings.catalogue import ALGORITHM_SETTINGS, all_fields, owners
from anps.settings.run import RunSettings

_METAVARS = {"init": "DIR", "data": "DIR", "network": "FILE.py:NAME"}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False, argument_default=argparse.SUPPRESS)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")

    def parse_flags(self, words: list[str], namespace: argparse.Namespace) -> argparse.Namespace:
        known = self._option_string_actions
        spelled = []
        for word in words:
            flag, equals, value = word.partition("=")
            if word.startswith("--") and word != "--":
                flag = flag.replace("_", "-")
                if flag not in known:
                    hint = advice(flag[2:].replace("-", "_"), known, flag_of)
                    hint = hint or f" `{self.prog} --help` lists them all."
                    raise UsageError(f"There is no option {flag}.{hint}")
            spelled.append(flag + equals + value)
        return self.parse_args(spelled, namespace)


def add_saved_policy(parser: Parser) -> None:
    parser.add_argument("path", metavar="DIR", help="A run folder, or a policy file.")
    parser.add_argument("--best", action="store_true", help="Use the best policy, not the last.")
    add_again(parser, "network")


def add_playing(parser: Parser, schema: type[Settings]) -> None:
    add_saved_policy(parser)
    parser.add_argument("--env", help="Another environment with the same spaces.")
    samples = not schema.model_fields["deterministic"].default
    about = argparse.SUPPRESS if samples else "Sample the actions."
    parser.add_argument("--sample", dest="deterministic", action="store_false", help=about)
    add_settings(parser, schema, but="" if samples else "deterministic")


def add_settings(parser: Parser, schema: type[Settings], but: str = "") -> None:
    for name, field in schema.model_fields.items():
        if name != but:
            add_setting(parser, name, field)


def add_again(parser: Parser, name: str) -> None:
    about = f"Your own {name}, if its file has moved or it was an object."
    parser.add_argument(f"--{name}", metavar="FILE.py:NAME", help=about)


def add_ray(parser: Parser) -> None:
    parser.add_argument("--ray", metavar="ADDRESS", help="Train on this Ray cluster, or `auto`.")


def add_hosts(parser: Parser) -> None:
    group = parser.add_argument_group("one run on several hosts")
    group.add_argument("--hosts", metavar="N", help="How many, or `auto` under Slurm or Open MPI.")
    group.add_argument("--host-index", metavar="I", help="This one's number, from 0.")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="Where host 0 listens.")


def add_all_settings(parser: Parser) -> None:
    groups: dict[str, dict[str, FieldInfo]] = {"the run": RunSettings.model_fields}
    for name, field in all_fields().items():
        having = owners(name)
        lacking = [algo for algo in ALGORITHM_SETTINGS if algo not in having]
        title = f"all but {listed(lacking)}" if 0 < len(lacking) < 4 else listed(having)
        groups.setdefault(title if lacking else "every algorithm", {})[name] = field
    for title, fields in groups.items():
        group = parser.add_argument_group(f"settings of {title}")
        for name, field in fields.items():
            add_setting(group, name, field)


def add_setting(group: Any, name: str, field: FieldInfo) -> None:
    flag = flag_of(name)
    options: dict[str, Any] = {"help": field.description, "metavar": "N"}
    kind = field.annotation
    if kind is bool:
        options |= {"nargs": "?", "const": True, "metavar": "true|false"}
        group.add_argument(
            f"--no-{flag[2:]}", dest=name, action="store_false", help=argparse.SUPPRESS
        )
    elif kind is float:
        options |= {"metavar": "X"}
    elif name in _METAVARS:
        options |= {"metavar": _METAVARS[name]}
    elif kind is str:
        options |= {"metavar": "NAME"}
    elif get_origin(kind) is Literal:
        options |= {"metavar": "|".join(get_args(kind))}
    elif get_origin(kind) is tuple:
        options |= {"nargs": "+"}
    elif get_origin(kind) is dict:
        options |= {"nargs": "+", "action": _KeywordArguments, "metavar": "KEY=VALUE"}
    group.add_argument(flag, **options)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def keyword_arguments(flag: str, words: list[str]) -> dict[str, Any]:
    """From `g=9.8 name=moon`, or from a JSON object."""
    kwargs: dict[str, Any] = {}
    for word in words:
        key, equals, text = word.partition("=")
        if isinstance(whole := _literal(word), dict):
            kwargs |= whole
        elif equals and key.replace("-", "_").isidentifier():
            kwargs[key.replace("-", "_")] = _literal(text)
        else:
            raise UsageError(f"{flag} takes KEY=VALUE, not '{word}'.")
    return kwargs


class _KeywordArguments(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, words: Any, flag: Any = None) -> None:
        earlier = getattr(namespace, self.dest, {})
        setattr(namespace, self.dest, earlier | keyword_arguments(flag, words))


def _literal(text: str) -> Any:
    for read in (json.loads, ast.literal_eval):
        try:
            return read(text)
        except ValueError, SyntaxError:
            continue
    return text
