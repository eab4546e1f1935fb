"""What the speed benchmark times. A case yields (side, work): a function, or a command's words.

Code before a `yield` is set-up and is not timed.
"""

import subprocess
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
    targets = np.vstack([scenes.target(), scenes.spectra(499, seed=2)])
    yield "cubespot", lambda: cubespot.detect(cube, targets, method).detections()
    yield "one material", lambda: cubespot.detect(cube, targets[0], method).detections()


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


def relisting(folder, size):
    saved = cubespot.detect(_cube(folder, size), scenes.target()).save(
        folder / "out", overwrite=True
    )
    yield (
        "cubespot",
        [*COMMAND, "list", saved, "--top", "5", "--out", folder / "again", "--overwrite"],
    )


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


def _box_model(folder, preset):
    """Untrained: speed does not depend on what the weights have learnt."""
    import box_speed

    path = folder / f"{preset}.safetensors"
    return path if path.exists() else box_speed.make_model(preset, box_speed.make_frame(), path)


def _frame(folder, size):
    """A file of 16 bands, and the ONNX model for it. The small one is a camera's frame."""
    frame, model = folder / f"{size}-frame.npy", folder / "default.onnx"
    if not frame.exists():
        shape = (256, 512) if size == "small" else scenes.SIZES[size]
        np.save(frame, np.random.default_rng(0).random((*shape, 16), np.float32))
    if not model.exists():
        words = ["export", _box_model(folder, "default"), "--out", model]
        subprocess.run([*COMMAND, *words], check=True, capture_output=True)
    return frame, model


def prediction(folder, size):
    frame, path = _frame(folder, size)
    cube, model = np.load(frame) if size in IN_MEMORY else frame, cubespot.load_model(path)
    yield "cubespot", lambda: model.predict(cube)
    if size == "small":
        paper = cubespot.load_model(_box_model(folder, "paper"))
        yield "`paper` in torch", lambda: paper.predict(cube)


def prediction_command(folder, size):
    frame, model = _frame(folder, size)
    yield "cubespot", [*COMMAND, "predict", model, frame, "--out", folder / "boxes", "--overwrite"]


def training(as_command, folder, size):
    images = {"small": 10, "usual": 100}[size]
    data = cubespot.simulate(folder / "set", camouflage=True, images=images, overwrite=True)
    options = {"epochs": 1, "pretrained": False, "overwrite": True, "out": folder / "run"}
    flags = ["--epochs", "1", "--no-pretrained", "--overwrite", "--out", folder / "run"]
    command = [*COMMAND, "train", data.train, *flags]
    yield "cubespot", command if as_command else lambda: cubespot.train(data.train, **options)


def start_up(folder, size):
    yield "cubespot", [*COMMAND, "--help"]
    yield "import numpy", [sys.executable, "-c", "import numpy"]


def prepare(name, size, folder):
    """Write the files that a case reads. It runs apart, so that it counts in nobody's memory."""
    if "predict" in name:
        _frame(folder, size)
    kinds = [kind for kind in ("bip", "bil", "bsq", "tif", "h5", "mat") if name.endswith(kind)]
    for kind in kinds or ["bil", *(["npy"] if size in IN_MEMORY else [])]:
        scenes.file(folder, size, kind)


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
    "500 materials, ace": (partial(library, "ace"), IN_MEMORY),
    "500 materials, auto": (partial(library, "auto"), IN_MEMORY),
    **{f"ace from ENVI {k}": (partial(reader, k), ANY) for k in ("bip", "bil", "bsq")},
    **{f"ace from {k}": (partial(reader, k), IN_MEMORY) for k in ("tif", "h5", "mat", "npy")},
    "threshold and list": (listing, ANY),
    "metrics": (metrics, ANY),
    "save with report": (report, ANY),
    "sensitivity": (sensitivity, ANY),
    "predict, ONNX": (prediction, ANY),
    "train, one epoch": (partial(training, False), IN_MEMORY),
    **{f"command: ace, {k}": (partial(file_to_file, k), ANY) for k in ("bip", "bil", "bsq")},
    "command: defaults": (partial(whole_command, []), ANY),
    "command: list": (relisting, ANY),
    "command: diffusion": (partial(whole_command, ["--method", "diffusion"]), ANY),
    "command: predict, ONNX": (prediction_command, ANY),
    "command: train, one epoch": (partial(training, True), IN_MEMORY),
    "command: --help": (start_up, ("small",)),
}
