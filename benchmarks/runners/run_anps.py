"""Train with anps, writing an ordinary run folder. Arguments: the algorithm, and the work."""

import json
import statistics
import sys
import tempfile
import time

import anps

algo, work = sys.argv[1], json.loads(sys.argv[2])
seeds = work.pop("seeds")
anps.configure()
latest, marks = {}, []


def mark(progress: anps.Progress) -> None:
    latest[progress.seed] = progress
    # A seed's last report comes after its evaluation, which is not training.
    if not progress.evaluated:
        marks.append((time.perf_counter(), sum(each.steps for each in latest.values())))


with tempfile.TemporaryDirectory() as folder:
    anps.train(
        **work,
        algo=algo,
        seeds=seeds if seeds > 1 else None,
        out=folder,
        callback=mark,
        eval_every=work["steps"],
        # None of the peers does these by default.
        anneal=False,
        layer_norm=False,
        normalize_observations=False,
        initial_log_std=0.0,
    )

(start, steps_at_start), (end, steps_at_end) = marks[0], marks[-1]
result = {
    "steps_per_second": (steps_at_end - steps_at_start) / (end - start),
    "final_return": statistics.fmean(each.behaviour_return for each in latest.values()),
}
print(json.dumps(result))
