"""What the speed benchmark times. A case yields (side, work): a function, or a command's words.

Code before a `yield` is set-up and is not timed.
"""

import sys
from functools import partial

import numpy as np
import speed_scenes as scenes

import cubespot

COMMAND = [sys.executable, "-m", "cubespot"]
IN_MEMORY, ANY = ("small", "usual"), ("small", "usual", "large")
SPY_SCRIPT = """
import sys, numpy, spectral
cube = spectral.open_image(sys.argv[1]).load()
target = numpy.loadtxt(sys.argv[2], delimiter=",", skiprows=1)[:, 1]
spectral.envi.save_image(sys.argv[3], spectral.ace(cube, target).astype("float32"), force=True)
"""


def _cube(folder, size):
    """An array where one fits in memory, and otherwise the file."""
    return scenes.array(folder, size) if size in IN_MEMORY else scenes.file(folder, size, "bil")


def detector(method, peer, folder, size):
    cube, target = _cube(folder, size), scenes.target()
    yield "cubespot", lambda: cubespot.detect(cube, target, method)
    if peer and size in IN_MEMORY:
        import spectral

        peers = {
            "ace": lambda: spectral.ace(cube, target),
            "matched_filter": lambda: spectral.matched_filter(cube, target),
            "rx": lambda: spectral.rx(cube),
            "spectral_angles": lambda: spectral.spectral_angles(cube, target[None]),
        }
        yield f"SPy {peer}", peers[peer]


def library(method, folder, size):
    cube = _cube(folder, size)
    targets = np.vstack([scenes.target(), scenes.spectra(99, seed=2)])
    yield "cubespot", lambda: cubespot.detect(cube, targets, method)
    yield "one material", lambda: cubespot.detect(cube, targets[0], method)


def reader(kind, folder, size):
    path = scenes.file(folder, size, kind)
    yield "cubespot", lambda: cubespot.detect(path, scenes.target(), "ace")


def listing(folder, size):
    from dataclasses import replace

    result = cubespot.detect(_cube(folder, size), scenes.target(), "ace")
    yield "cubespot", lambda: replace(result, scene=replace(result.scene)).detections()


def metrics(folder, size):
    truth = scenes.truth(size)
    scores = np.random.default_rng(0).standard_normal(truth.shape, np.float32) + 3 * truth
    yield "cubespot", lambda: cubespot.evaluate(scores, truth)
    from sklearn.metrics import average_precision_score, roc_auc_score

    peers = (roc_auc_score, average_precision_score)
    yield "scikit-learn", lambda: [peer(truth.ravel(), scores.ravel()) for peer in peers]


def report(folder, size):
    result = cubespot.detect(_cube(folder, size), scenes.target(), "ace")
    yield "cubespot", lambda: result.save(folder / "out", overwrite=True)


def sensitivity(folder, size):
    result = cubespot.detect(_cube(folder, size), scenes.target())
    yield "cubespot", lambda: cubespot.sensitivity(result)


def product(folder, size):
    """The machine's ceiling: as many operations as one pixels x bands x bands product."""
    side = round((np.prod(scenes.SIZES[size]) * scenes.BANDS**2) ** (1 / 3))
    square = np.ones((side, side), np.float32)
    yield "cubespot", lambda: square @ square


def _detect(folder, cube, *flags):
    target, out = scenes.target_file(folder), folder / "out"
    return [*COMMAND, "detect", cube, "--target", target, "--out", out, "--overwrite", *flags]


def file_to_file(interleave, folder, size):
    cube = scenes.file(folder, size, interleave)
    yield "cubespot", _detect(folder, cube, "--method", "ace", "--no-report")
    if size in IN_MEMORY:
        files = [cube, scenes.target_file(folder), folder / "spy.hdr"]
        yield "SPy script", [sys.executable, "-c", SPY_SCRIPT, *files]


def whole_command(flags, folder, size):
    yield "cubespot", _detect(folder, scenes.file(folder, size, "bil"), *flags)


def start_up(folder, size):
    yield "cubespot", [*COMMAND, "--help"]
    yield "import numpy", [sys.executable, "-c", "import numpy"]


CASES = {
    "matrix product": (product, ("usual",)),
    "ace": (partial(detector, "ace", "ace"), ANY),
    "mf": (partial(detector, "mf", "matched_filter"), ANY),
    "rx": (partial(detector, "rx", "rx"), ANY),
    "auto": (partial(detector, "auto", "ace"), ANY),
    "sam": (partial(detector, "sam", "spectral_angles"), ANY),
    "cem": (partial(detector, "cem", None), ANY),
    "tcimf": (partial(detector, "tcimf", None), ANY),
    "hcem": (partial(detector, "hcem", None), IN_MEMORY),
    "diffusion": (partial(detector, "diffusion", None), ANY),
    "diffusion-paper": (partial(detector, "diffusion-paper", None), ("small",)),
    "100 materials, ace": (partial(library, "ace"), IN_MEMORY),
    "100 materials, auto": (partial(library, "auto"), IN_MEMORY),
    **{f"ace from ENVI {k}": (partial(reader, k), ANY) for k in ("bip", "bil", "bsq")},
    **{f"ace from {k}": (partial(reader, k), IN_MEMORY) for k in ("tif", "h5", "mat", "npy")},
    "threshold and list": (listing, ANY),
    "metrics": (metrics, ANY),
    "save with report": (report, ANY),
    "sensitivity": (sensitivity, ANY),
    **{f"command: ace, {k}": (partial(file_to_file, k), ANY) for k in ("bip", "bil", "bsq")},
    "command: defaults": (partial(whole_command, []), ANY),
    "command: diffusion": (partial(whole_command, ["--method", "diffusion"]), ANY),
    "command: --help": (start_up, ("small",)),
}
