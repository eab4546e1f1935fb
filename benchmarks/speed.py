"""Time every feature beside its peer, on simulated cubes, and print the tables of docs/speed.md.

    python benchmarks/speed.py [--sizes small usual large] [--only WORD ...] [--folder DIR]

Each side of each case runs in a process of its own, in turn, so that its peak memory is its own.
A time is the best of up to five runs. The large size needs 12 GB of disk. POSIX only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from speed_cases import CASES

_REPEATS, _SECONDS_PER_SIDE = 5, 3.0
# Some machines pin OpenBLAS to old kernels, or make Python compile a checkout at every start.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
_ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _UNSET}


def best_time(work):
    times = []
    while len(times) < _REPEATS and sum(times) < _SECONDS_PER_SIDE:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def peak_megabytes(words):
    """Run a process to its end, from a small one: a child's peak starts at its parent's."""
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return _megabytes(int(subprocess.check_output([sys.executable, "-c", script, *words])))


def _megabytes(maxrss):
    return maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def measure_side(name, size, folder, index):
    """Print one side's name, seconds and peak memory as JSON; null if there is no such side."""
    import resource

    side, work = next(islice(CASES[name][0](Path(folder), size), int(index), None), (None, None))
    if side is None:
        print("null")
    elif callable(work):
        seconds = best_time(work)
        peak = _megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        print(json.dumps([side, seconds, peak]))
    else:
        peak = peak_megabytes(work)
        seconds = best_time(lambda: subprocess.run(work, check=True, capture_output=True))
        print(json.dumps([side, seconds, peak]))


def _side(name, size, folder, index):
    words = [sys.executable, __file__, "--side", name, size, folder, str(index)]
    return json.loads(subprocess.check_output(words, env=_ENVIRONMENT).splitlines()[-1])


def _write_files(name, size, folder):
    """In a process of its own, so that writing the cubes counts in nobody's memory."""
    kinds = [k for k in ("bip", "bil", "bsq", "tif", "h5", "mat") if name.endswith(f" {k}")]
    script = (
        "import sys, pathlib, speed_scenes as s; s.file(pathlib.Path(sys.argv[1]), *sys.argv[2:])"
    )
    for kind in kinds or (["bil"] if size == "large" else ["bil", "npy"]):
        words = [sys.executable, "-c", script, Path(folder).absolute(), size, kind]
        subprocess.run(words, check=True, cwd=Path(__file__).parent)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", nargs="+", default=["small", "usual", "large"])
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose names start so")
    parser.add_argument("--folder", help="keeps the simulated cubes between runs")
    parser.add_argument("--side", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        measure_side(*options.side)
        return
    with ExitStack() as stack:
        folder = options.folder or stack.enter_context(tempfile.TemporaryDirectory())
        Path(folder).mkdir(exist_ok=True)
        for size in options.sizes:
            print(f"\n| {size} | seconds | peak MB | peer | seconds | peak MB | peer / cubespot |")
            print("|---" * 7 + "|")
            for name, (_, sizes) in CASES.items():
                if size in sizes and name.startswith(tuple(options.only)):
                    _write_files(name, size, folder)
                    _, seconds, peak = _side(name, size, folder, 0)
                    beside = "| | | |"
                    if peer := _side(name, size, folder, 1):
                        ratio = peer[1] / seconds
                        beside = f"{peer[0]} | {peer[1]:.3g} | {peer[2]:.0f} | {ratio:.3g} |"
                    print(f"| {name} | {seconds:.3g} | {peak:.0f} | {beside}", flush=True)


if __name__ == "__main__":
    main()
