"""What a check reports."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["problem", "warning"]
    """A problem stops or spoils training. A warning may."""
    kind: str
    message: str
    fix: str


@dataclass(frozen=True)
class Checkup:
    env: str
    facts: dict[str, str]
    findings: list[Finding]

    @property
    def ok(self) -> bool:
        """Whether there is no problem, whatever the warnings."""
        return all(finding.level != "problem" for finding in self.findings)
