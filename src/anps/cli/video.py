"""Record a saved policy as a GIF or an MP4."""

from typing import Any

from anps.cli.flags import Parser, add_playing
from anps.runs.process import configure
from anps.settings.run import VideoSettings


def add_arguments(parser: Parser) -> None:
    add_playing(parser, VideoSettings)
    parser.add_argument("--out", metavar="FILE", help=".gif or .mp4. Unset: a GIF by the policy.")


def run(
    path: str,
    out: str | None = None,
    best: bool = False,
    env: str | None = None,
    network: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    configure()
    from anps.runs.deploy import ready_to_play
    from anps.runs.find_policy import chosen_policy_file
    from anps.shipping.video import video

    file = chosen_policy_file(path, best=best)
    policy, env, options = ready_to_play(
        file, network, env, {"max_steps": VideoSettings().max_steps} | options
    )
    return video(policy, env, out or file.with_suffix(".gif"), **options)


def describe(result: dict[str, Any]) -> str:
    returns = ", ".join(f"{each:,.5g}" for each in result["returns"])
    return f"Wrote {result['video']}: {result['frames']:,} frames, return {returns}."
