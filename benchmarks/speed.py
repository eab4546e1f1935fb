"""Time every feature beside its peer, on simulated cubes, and print the tables of docs/speed.md.

    python benchmarks/speed.py [--sizes small usual large] [--only WORD ...] [--folder DIR]

Each side of each case runs in a process of its own, in turn, so that its peak memory is its own.
A time is the best of three to five runs.
The large size needs 12 GB of disk. POSIX only.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

from speed_cases import CASES, prepare

# A first run pays for cold files and fresh memory, which would flatter us against SPy.
_FEWEST_RUNS, _MOST_RUNS, _ENOUGH_SECONDS = 3, 5, 2.5
# Some machines pin OpenBLAS to old kernels, or make Python compile a checkout at every start.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


def best_time(work):
    times = []
    while len(times) < _FEWEST_RUNS or (len(times) < _MOST_RUNS and sum(times) < _ENOUGH_SECONDS):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def _megabytes(maxrss):
    return maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def measure(name, size, folder, index):
    """One side's name, seconds and peak megabytes; None if the case has no such side."""
    side, work = next(islice(CASES[name][0](folder, size), index, None), (None, None))
    if side is None:
        return None
    if callable(work):
        return side, best_time(work), _megabytes(getrusage(RUSAGE_SELF).ru_maxrss)
    seconds = best_time(lambda: subprocess.run(work, check=True, capture_output=True))
    return side, seconds, _megabytes(getrusage(RUSAGE_CHILDREN).ru_maxrss)


def _in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _row(name, size, folder):
    _in_own_process(prepare, name, size, folder)
    (_, seconds, peak), peer = (_in_own_process(measure, name, size, folder, n) for n in (0, 1))
    beside = "| | | |"
    if peer:
        beside = f"{peer[0]} | {peer[1]:.3g} | {peer[2]:.0f} | {peer[1] / seconds:.3g} |"
    return f"| {name} | {seconds:.3g} | {peak:.0f} | {beside}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", nargs="+", default=["small", "usual", "large"])
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose names start so")
    parser.add_argument("--folder", help="keeps the simulated cubes between runs")
    options = parser.parse_args()
    for name in _UNSET:
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.folder or scratch)
        folder.mkdir(exist_ok=True)
        for size in options.sizes:
            print(f"\n| {size} | seconds | peak MB | peer | seconds | peak MB | peer / cubespot |")
            print("|---" * 7 + "|")
            for name, (_, sizes) in CASES.items():
                if size in sizes and name.startswith(tuple(options.only)):
                    print(_row(name, size, folder), flush=True)


if __name__ == "__main__":
    main()
