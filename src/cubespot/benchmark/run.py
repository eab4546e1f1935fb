"""Run the accuracy protocols for a set of methods."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import field as default
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from cubespot import __version__
from cubespot.benchmark.protocols import PROTOCOLS, Locate, Trial
from cubespot.benchmark.public_scenes import NoPublicCopyError
from cubespot.core.errors import OptionError
from cubespot.core.files import is_signed
from cubespot.core.progress import log, progress
from cubespot.materials.detect import detect
from cubespot.materials.detectors.registry import make_detector
from cubespot.materials.figures import plot_rocs
from cubespot.materials.metrics import Roc, evaluate, roc
from cubespot.materials.result import Result
from cubespot.runs.folder import replacing

FORMAT_VERSION = 1
_FILES = (*(f"roc-{protocol}.png" for protocol in PROTOCOLS), "benchmark.json")
_LARGEST_PANELS = 2


@dataclass
class Benchmark:
    """One record for each trial and method."""

    runs: list[dict[str, Any]] = default(default_factory=list)
    curves: dict[str, dict[str, dict[str, Roc]]] = default(default_factory=dict)
    """By protocol, trial and method."""

    def summary(self) -> dict[str, dict[str, dict[str, float]]]:
        """By method and protocol: each figure's mean per scene, then over scenes.

        Counts of detections are plain means over runs, and counts of panels are sums.
        """
        groups = defaultdict(list)
        for run in self.runs:
            groups[run["method"], run["protocol"]].append(run)
        table: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
        for (method, protocol), runs in groups.items():
            table[method][protocol] = {key: _combine(key, runs) for key in runs[0]["figures"]}
        return dict(table)

    def as_json(self) -> str:
        versions = {"format_version": FORMAT_VERSION, "cubespot": __version__}
        return json.dumps(versions | {"summary": self.summary(), "runs": self.runs}, indent=1)


def benchmark(
    methods: Sequence[str],
    protocols: Sequence[str],
    locate: Locate,
    *,
    out: Path | None = None,
    overwrite: bool = False,
) -> Benchmark:
    """Run each method, at its defaults, on each trial. `out` gets the JSON and ROC plots."""
    for method in methods:
        make_detector(method)
    for protocol in set(protocols) - set(PROTOCOLS):
        raise OptionError(
            f"There is no protocol '{protocol}'. Choose from: {', '.join(PROTOCOLS)}."
        )
    if out is None:
        return _run_all(methods, protocols, locate)
    is_ours = is_signed(out / _FILES[-1], b'"cubespot"')
    with replacing(out, _FILES, is_ours=is_ours, overwrite=overwrite) as stage:
        found = _run_all(methods, protocols, locate)
        for protocol, curves in found.curves.items():
            plot_rocs(curves, stage / f"roc-{protocol}.png")
        (stage / _FILES[-1]).write_text(found.as_json(), "utf-8")
    return found


def _run_all(methods: Sequence[str], protocols: Sequence[str], locate: Locate) -> Benchmark:
    found = Benchmark()
    for protocol in protocols:
        try:
            trials = list(PROTOCOLS[protocol](locate))
        except NoPublicCopyError as error:
            if len(protocols) == 1:
                raise
            log.warning("Left out protocol %s: %s", protocol, error)
            continue
        with progress(f"Protocol {protocol}", len(trials) * len(methods)) as advance:
            for trial in trials:
                for method in methods:
                    _run(found, protocol, trial, method)
                    advance(1)
    return found


def _run(found: Benchmark, protocol: str, trial: Trial, method: str) -> None:
    result = detect(trial.cube, trial.target, method)
    figures: dict[str, float] = {"seconds": result.seconds}
    if trial.truth is None:
        figures["detections"] = len(result.detections())
    else:
        scores = result.scores
        if trial.unscored is not None:
            scores = np.where(trial.unscored, np.nan, scores)
        figures |= evaluate(scores, trial.truth)
        curves = found.curves.setdefault(protocol, {})
        curves.setdefault(f"{trial.scene}: {trial.name}", {})[method] = roc(scores, trial.truth)
        if protocol == "field":
            figures["panels"] = _panels_listed(result, trial.truth)
    labels = {"protocol": protocol, "scene": trial.scene, "trial": trial.name, "method": method}
    found.runs.append({**labels, "figures": figures})


def _panels_listed(result: Result, truth: np.ndarray) -> int:
    """How many of a material's two largest panels hold the peak of a detection."""
    from scipy import ndimage

    labels, _ = ndimage.label(truth, np.ones((3, 3)))
    largest = np.argsort(-np.bincount(labels.ravel())[1:], kind="stable")[:_LARGEST_PANELS] + 1
    return len({labels[d.peak_row, d.peak_col] for d in result.detections()} & set(largest))


def _combine(key: str, runs: list[dict[str, Any]]) -> float:
    if key in {"panels", "detections"}:
        values = [run["figures"][key] for run in runs]
        return sum(values) if key == "panels" else fmean(values)
    scenes = {run["scene"] for run in runs}
    return fmean(fmean(r["figures"][key] for r in runs if r["scene"] == s) for s in scenes)
