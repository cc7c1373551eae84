"""Time a deployed policy's actions, and training on a slow environment. Needs an idle machine."""

import argparse
import time
import timeit
from statistics import median

import gymnasium
from tables import markdown, publish

import anps

_REPEATS = 3


class Busy(gymnasium.Wrapper):
    """CartPole, with a millisecond of computing in each step."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action: int) -> tuple:
        done = time.thread_time() + 1e-3
        while time.thread_time() < done:
            pass
        return super().step(action)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="Write the table into the docs.")
    arguments = parser.parse_args()
    rows = [
        _row(f"`policy.act`, {env}, 64-64", "under 50 µs", _act_microseconds(env), "{:.0f} µs")
        for env in ("CartPole-v1", "Pendulum-v1")
    ]
    anps.configure()  # Only now: a program that deploys a policy need not call it.
    pairs = [(_steps_a_second(None), _steps_a_second(1)) for _ in range(_REPEATS)]
    title = "Steady training with a 1 ms step, automatic against `processes=1`"
    rows.append(_row(title, "1.7×", [ours / alone for ours, alone in pairs], "{:.2f}×"))
    print(markdown(rows))
    if arguments.publish:
        publish("latency", markdown(rows))


def _act_microseconds(env: str) -> list[float]:
    policy, calls = anps.train(env, steps=1, hidden=[64, 64]).policy, 5000
    observation = gymnasium.make(env).reset(seed=0)[0]
    policy.act(observation)
    seconds = timeit.repeat(lambda: policy.act(observation), number=calls, repeat=_REPEATS)
    return [1e6 * each / calls for each in seconds]


def _steps_a_second(processes: int | None) -> float:
    speeds = []

    def watch(progress: anps.Progress) -> None:
        if not progress.evaluated:
            speeds.append(progress.steps_per_second)

    quick = {"eval_every": 10**6, "eval_max_steps": 600, "eval_episodes": 1}
    anps.train(Busy, steps=6144, processes=processes, callback=watch, **quick)
    return speeds[-1]


def _row(work: str, target: str, figures: list[float], style: str) -> dict[str, str]:
    middle, low, high = (style.format(f(figures)) for f in (median, min, max))
    return {"Work": work, "Target": target, "Measured": f"{middle} ({low} to {high})"}


if __name__ == "__main__":
    main()
