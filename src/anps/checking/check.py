"""Playing an environment at random for a few seconds, and judging what it did."""

from contextlib import closing
from typing import Any

from anps.checking import interface, symptoms
from anps.checking.findings import Checkup
from anps.checking.play import Play, play
from anps.envs.lookup import find
from anps.envs.protocols import HostSource, Source
from anps.settings.run import CheckSettings
from anps.training.on_host import open_one

_MASKS = {
    None: "none",
    "info": 'info["action_mask"]',
    "observation": 'observation["action_mask"]',
    "method": "action_masks()",
}
_REPEATED_STEPS = 300


def check(env: Any, **options: Any) -> Checkup:
    """Look for what would spoil training. `options` are `env_kwargs`, `seed` and `seconds`."""
    settings = CheckSettings.parse_strictly(options)
    source = find(env, settings.env_kwargs)
    watcher, first = interface.watched(source)
    with closing(first):
        long = play(first, source.spaces, settings.seed, settings.seconds)
        # Again in a used environment, and in a new one: state may outlive a reset, or a process.
        steps = min(len(long.steps), _REPEATED_STEPS)
        repeats = [play(first, source.spaces, settings.seed, settings.seconds / 4, steps)]
    with closing(open_one(source)) as second:
        repeats.append(play(second, source.spaces, settings.seed, settings.seconds / 4, steps))

    findings = [*symptoms.of_fault(long), *(watcher.findings() if watcher else [])]
    if not long.fault:
        findings += list(symptoms.of_repeats(long, repeats)) or interface.of_generators(source)
        findings += symptoms.of_episodes(long, source)
        findings += interface.by_gymnasium(source)
    if long.steps:
        findings += symptoms.of_scales(long, source.spaces)
    return Checkup(source.name, _facts(source, long), sorted(findings, key=lambda x: x.level))


def _facts(source: Source, long: Play) -> dict[str, str]:
    facts = {
        "observations": str(source.spaces.observation),
        "actions": str(source.spaces.action),
        "masks": _MASKS[source.spaces.mask_source],
        "time limit": f"{source.time_limit:,} steps" if source.time_limit else "none declared",
        "defaults": source.family,
        "played": f"{len(long.steps):,} random steps, {len(long.lengths):,} whole episodes",
    }
    if long.steps and isinstance(source, HostSource):
        facts["step time"] = f"{1e3 * long.step_seconds:.3g} ms"
    return facts
