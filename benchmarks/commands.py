"""Times commands as whole processes on an invented fleet: python benchmarks/commands.py MACHINES [--postgresql]"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import servers

REPORTS = "overlap quiet gone retired unseen unlisted owners warranties disagreements quality"


def timed(folder, words):
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = subprocess.Popen([sys.executable, "-m", "stocktake", *words.split()], cwd=folder, **quiet)
    _, status, usage = os.wait4(command.pid, 0)
    if status:
        sys.exit(f"stocktake {words} failed")
    return f"{time.perf_counter() - started:6.2f} s {usage.ru_maxrss // 1024:6} MB"


def deliver(folder, machines, day, seed):
    import fleet

    fleet.write_day(folder, machines, day, seed)


def score(folder):
    import fleet

    from stocktake import Project

    records = Project(folder).export("records")
    refs = records.filter(source="sensor")["key"].sample(3, seed=1).to_list()
    return (records.height, *fleet.mistakes(records)), [f"sensor/{key}" for key in refs]


def apart(work, *arguments):
    """In a process of its own, or this one's memory would count as that of the commands it starts."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machines", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgresql", action="store_true", help="on a throwaway server with default settings")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["STOCKTAKE_STORE"] = stack.enter_context(servers.postgresql("")).url if options.postgresql else ""
        for day, label in enumerate(("first run", "daily run")):
            apart(deliver, folder, options.machines, day, options.seed)
            figures = timed(folder, "run")
            accuracy, (one, other, third) = apart(score, folder)
            print(figures, "{}: {:,} records, {} wrong merges, {} split machines".format(label, *accuracy), flush=True)
        calls = [
            "run",
            f"show {one}",
            f"show pc-{one.split('-')[-1]}",
            f"explain {one}",
            f"explain {one} {other}",
            f"history {one}",
        ]
        calls += ["reviews", f"merge {one} {other}", f"split {other}", f"set {third} status Spare", "rollback last"]
        calls += ["report coverage books sensor", *(f"report {name}" for name in REPORTS.split())]
        for words in [*calls, "export assets -o assets.parquet", "--help"]:
            print(timed(folder, words), words, flush=True)


if __name__ == "__main__":
    main()
