"""Check that the other algorithms learn with their defaults. No finished work is repeated."""

import argparse

from learning import RUNS, Task, seed_returns, summary, trained
from tables import publish_rows

import anps

_UNTUNED = "not tuned for"
_PENDULUM = Task("Pendulum-v1", 20_000, 5, "−170")
_TABLES = [Task("Taxi-v4", 500_000, 3, _UNTUNED), Task("FrozenLake-v1", 500_000, 3, _UNTUNED)]
_ONLINE = {
    "reinforce": [Task("CartPole-v1", 500_000, 5, "475"), Task("Acrobot-v1", 500_000, 3, _UNTUNED)],
    "a2c": [Task("CartPole-v1", 500_000, 5, "475"), Task("Acrobot-v1", 500_000, 3, _UNTUNED)],
    "dqn": [
        Task("CartPole-v1", 100_000, 5, "475"),
        Task("gymnax/Breakout-MinAtar", 3_000_000, 1, "20"),
        Task("Acrobot-v1", 100_000, 3, _UNTUNED),
    ],
    "ddpg": [_PENDULUM],
    "td3": [_PENDULUM],
    "sac": [_PENDULUM, Task("HalfCheetah-v5", 300_000, 1, "6,000")],
    "sarsa": _TABLES,
    "q-learning": _TABLES,
}
# Each expert is seed 0 of a row above. Then come the learners, and their default updates.
_OFFLINE = {
    "CartPole-v1": ("a2c", {"bc": 10_000, "dqn": 10_000}),
    "Pendulum-v1": ("sac", {"bc": 30_000, "td3": 10_000}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"Any of: {', '.join(_ONLINE)}, offline.")
    parser.add_argument("--publish", action="store_true", help="Write the tables into the docs.")
    arguments = parser.parse_args()
    anps.configure()
    for name in arguments.names or [*_ONLINE, "offline"]:
        if name == "offline":
            table, rows = name, [row for env in _OFFLINE for row in _offline(env)]
        else:
            table, rows = "families", [_online(name, task) for task in _ONLINE[name]]
        for row in rows:
            print(*row.values(), sep="  ", flush=True)
        if arguments.publish:
            publish_rows(table, rows)


def _online(algo: str, task: Task) -> dict[str, str]:
    return {
        "Algorithm": f"`{algo}`",
        "Environment": task.env,
        "Steps": f"{task.steps:,}",
        "Seeds": str(task.seeds),
        "Target": task.target,
        "Return": summary(seed_returns(task, algo)),
    }


def _offline(env: str) -> list[dict[str, str]]:
    teacher, learners = _OFFLINE[env]
    task, data = _ONLINE[teacher][0], RUNS / env / "expert-v0"
    if not data.exists():
        anps.record(trained(task, teacher).runs[0].policy, env, data)
    return [
        {
            "Environment": env,
            "Expert": f"`{teacher}`, {summary(seed_returns(task, teacher)[:1])}",
            "Learner": f"`{algo}`",
            "Updates": f"{updates:,}",
            "Return": summary(seed_returns(Task(env, updates, 5, ""), algo, data=data)),
        }
        for algo, updates in learners.items()
    ]


if __name__ == "__main__":
    main()
