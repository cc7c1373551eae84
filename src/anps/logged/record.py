"""Recording a policy's episodes as a Minari dataset."""

import logging
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.envs.registration import EnvSpec

from anps.datasets import DatasetWriter, Episode, require_minari
from anps.envs.actions import action_decoder, encode_actions
from anps.envs.checks import fault_at
from anps.envs.lookup import find
from anps.envs.protocols import HostSource, Source
from anps.envs.spaces import require_playable
from anps.errors import UsageError
from anps.logged.probabilities import Probabilities, has_probabilities
from anps.runs.store import PathLike
from anps.settings.run import RecordSettings
from anps.training.episodes import Player
from anps.training.evaluation import episode_cap
from anps.training.on_host import open_one
from anps.training.policy import Policy, require_policy

_STEPS_A_WRITE = 2000

log = logging.getLogger("anps")


def record(policy: Policy, env: Any, out: PathLike, **options: Any) -> dict[str, Any]:
    """Play episodes and write them to the new folder `out`, as a Minari dataset.

    `options` are `episodes` (100), `seed`, `max_steps`, `env_kwargs` and `deterministic`. Unless
    that is set, actions are sampled and their probabilities are kept. If the recording is
    stopped, the finished episodes remain. Returns `data`, `steps` and `returns`.
    """
    settings, out = RecordSettings.parse_strictly(options), Path(out).expanduser()
    require_policy(policy, "record")
    require_minari()
    if out.is_file() or any(out.glob("*")):
        raise UsageError(f"{out} is already in use, and is never overwritten. Choose another.")
    source = find(env, settings.env_kwargs)
    require_playable(policy.spaces, source.spaces)
    writer = DatasetWriter(out, source.spaces, _spec_of(source))
    returns, steps, unwritten = [], 0, list[Episode]()

    def write() -> None:
        episodes, unwritten[:] = unwritten[:], []
        writer.add(episodes)

    try:
        for episode in _episodes(policy, source, settings):
            unwritten.append(episode)
            returns.append(float(episode.reward.sum()))
            before, steps = steps, steps + len(episode.reward)
            if steps // _STEPS_A_WRITE > before // _STEPS_A_WRITE:
                write()
    finally:
        write()
    return {"data": str(out), "steps": steps, "returns": returns}


def _episodes(policy: Policy, source: Source, settings: RecordSettings) -> Iterator[Episode]:
    spaces, cap, cut = source.spaces, episode_cap(settings.max_steps, source), 0
    is_random = not settings.deterministic and has_probabilities(spaces)
    probabilities = Probabilities(policy) if is_random else None
    with closing(open_one(source)) as envs:
        player = Player(policy, envs, settings.seed, deterministic=settings.deterministic)
        for number in range(settings.episodes):
            episode = _played(player, number, cap)
            cut += not episode.ended[-1]
            episode.truncated[-1] |= not episode.ended[-1]
            # As the dataset will give them back: clipped, and rounded to the space's type.
            sent = encode_actions(spaces, action_decoder(spaces)(episode.action))
            episode = episode._replace(action=sent)
            yield episode._replace(log_prob=probabilities and probabilities.logs(episode))
    if cut:
        log.warning(f"Episodes cut after {cap:,} steps: {cut}. See max_steps.")


def _played(player: Player, number: int, cap: int) -> Episode:
    try:
        player.start(number)
        steps = [player.step()]
        while len(steps) < cap and not steps[-1].ended[0]:
            steps.append(player.step())
    except Exception as error:
        raise fault_at(f"In episode {number}", error) from error
    return jax.tree.map(lambda *rows: np.array([row[0] for row in rows]), *steps)


def _spec_of(source: Source) -> EnvSpec | None:
    """From which Minari can make the environment again, if Gymnasium alone made it."""
    if isinstance(source, HostSource) and source.make_one and source.name in gymnasium.registry:
        with closing(source.make_one()) as env, suppress(TypeError, ValueError):
            return env.spec if env.spec and env.spec.to_json() else None
    return None
