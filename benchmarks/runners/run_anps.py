"""Train with anps, writing an ordinary run folder. The argument is the job."""

import json
import math
import statistics
import sys
import tempfile
import time

import anps

job = json.loads(sys.argv[1])
anps.configure()
latest, marks = {}, []


def mark(progress: anps.Progress) -> object:
    latest[progress.seed] = progress
    if progress.evaluated:
        return anps.STOP if job["goal"] and progress.eval_return >= job["goal"] else None
    # Not after the last evaluation, which is not training. Those of earlier seeds do count.
    marks.append((time.perf_counter(), sum(each.steps for each in latest.values())))
    return None


with tempfile.TemporaryDirectory() as folder:
    anps.train(
        job["env"],
        job["algo"],
        steps=job["steps"],
        seed=job["seed"] * job["seeds"],
        seeds=job["seeds"] if job["seeds"] > 1 else None,
        out=folder,
        callback=mark,
        eval_every=job["eval_every"] or job["steps"],
        **job["settings"],
    )

# The first quarter holds any compilation and warm-up.
(start, steps_at_start), (end, steps_at_end) = marks[len(marks) // 4], marks[-1]
returns = [each.eval_return if job["goal"] else each.behaviour_return for each in latest.values()]
result = {
    "steps_per_second": (steps_at_end - steps_at_start) / (end - start or math.nan),
    "final_return": statistics.fmean(math.nan if each is None else each for each in returns),
}
print(json.dumps(result))
