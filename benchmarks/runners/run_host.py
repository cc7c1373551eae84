"""Train as one of several hosts. The arguments are the settings and those of `join_hosts`."""

import json
import sys
import time

import psutil

import anps

settings, hosts, *place = sys.argv[1:]
anps.configure()
if hosts != "1":
    anps.join_hosts(hosts, *place)
marks = []


def mark(progress: anps.Progress) -> None:
    if not progress.evaluated:
        sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        marks.append((progress.metrics["round"], time.perf_counter(), sent))


if anps.train(callback=mark, **json.loads(settings)):
    # From the second round, since the first compiles.
    rounds, seconds, sent = (last - first for first, last in zip(marks[1], marks[-1], strict=True))
    print(json.dumps({"seconds": seconds / rounds, "bytes": sent / rounds}))
