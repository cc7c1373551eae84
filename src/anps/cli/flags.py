"""Flags made from the settings' definitions.

Values stay text here, so that flags, files and keywords are all validated by the same code.
"""

import argparse
import ast
import json
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic.fields import FieldInfo

from anps.errors import UsageError, suggest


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
                    hint = suggest(flag, known) or f" `{self.prog} --help` lists them all."
                    raise UsageError(f"There is no option {flag}.{hint}")
            spelled.append(flag + equals + value)
        return self.parse_args(spelled, namespace)


def add_setting(group: Any, name: str, field: FieldInfo) -> None:
    flag = "--" + name.replace("_", "-")
    options: dict[str, Any] = {"help": field.description, "metavar": "N"}
    kind = field.annotation
    if kind is bool:
        options |= {"nargs": "?", "const": True, "metavar": "true|false"}
        group.add_argument(
            f"--no-{flag[2:]}", dest=name, action="store_false", help=argparse.SUPPRESS
        )
    elif kind is float:
        options |= {"metavar": "X"}
    elif kind is str:
        options |= {"metavar": "NAME"}
    elif get_origin(kind) is Literal:
        options |= {"metavar": "|".join(get_args(kind))}
    elif get_origin(kind) is tuple:
        options |= {"nargs": "+"}
    elif get_origin(kind) is dict:
        options |= {"nargs": "+", "action": _KeywordArguments, "metavar": "KEY=VALUE"}
    group.add_argument(flag, **options)


class _KeywordArguments(argparse.Action):
    """`g=9.8 name=moon`, or one JSON object."""

    def __call__(self, parser: Any, namespace: Any, words: Any, flag: Any = None) -> None:
        kwargs = getattr(namespace, self.dest, {})
        for word in words:
            key, equals, text = word.partition("=")
            if isinstance(whole := _literal(word), dict):
                kwargs |= whole
            elif equals and key.isidentifier():
                kwargs[key] = _literal(text)
            else:
                raise UsageError(f"{flag} takes KEY=VALUE, not '{word}'.")
        setattr(namespace, self.dest, kwargs)


def _literal(text: str) -> Any:
    for read in (json.loads, ast.literal_eval):
        try:
            return read(text)
        except (ValueError, SyntaxError):
            continue
    return text
