"""Run the accuracy protocols for a set of methods."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from dataclasses import field as default
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from cubespot import __version__
from cubespot.benchmark import measures
from cubespot.benchmark import protocols as trials
from cubespot.benchmark.left_out import LeftOut
from cubespot.benchmark.protocols import Locate, Trial
from cubespot.benchmark.public_scenes import NoPublicCopyError
from cubespot.core.errors import OptionError
from cubespot.core.files import is_signed
from cubespot.core.progress import log, progress
from cubespot.io.cube_options import CubeOptions
from cubespot.materials.detect import SearchOptions, run_search
from cubespot.materials.detectors.auto.detector import Auto
from cubespot.materials.detectors.registry import make_detector
from cubespot.materials.figures import plot_reliability, plot_rocs
from cubespot.materials.metrics import Roc, roc
from cubespot.materials.query import Asked
from cubespot.materials.result import Result
from cubespot.runs.folder import replacing

FORMAT_VERSION = 1
PROTOCOLS: dict[str, tuple[Callable[..., Any], ...]] = {
    "click": (trials.click, measures.ranking),
    "lists": (trials.click, measures.listed),
    "field": (trials.field, measures.ranking, measures.large_panels),
    "implant": (trials.implant, measures.ranking),
    "area": (trials.area, measures.ranking, measures.overlap),
    "panels": (trials.panels, measures.tarp),
    "crowd": (trials.crowd, measures.mapped),
    "minerals": (trials.minerals, measures.ranking, measures.mapped),
    "absent": (trials.absent, measures.count),
    "library": (trials.library, measures.count),
    "noise": (trials.noise, measures.count),
    "central": (trials.central, measures.ranking),
    "paper": (trials.paper, measures.ranking),
}
"""Each one's trials, and then what is measured of them."""
_FILES = (*(f"roc-{protocol}.png" for protocol in PROTOCOLS), "reliability.png", "benchmark.json")


@dataclass
class Benchmark:
    """One record for each trial and method."""

    runs: list[dict[str, Any]] = default(default_factory=list)
    curves: dict[str, dict[str, dict[str, Roc]]] = default(default_factory=dict)
    """By protocol, trial and method."""
    reliability: dict[str, np.ndarray] = default(default_factory=dict)
    """Of auto's probabilities, by protocol; see `measures.reliability`."""

    def add(self, protocol: str, trial: Trial, result: Result) -> None:
        figures = {"seconds": result.seconds}
        for measure in PROTOCOLS[protocol][1:]:
            figures |= measure(trial, result)
        if "auc" in figures:
            curves = self.curves.setdefault(protocol, {})
            for layer, name in zip(measures.layers(trial, result), result.names, strict=True):
                title = f"{trial.scene}: {name if len(result.names) > 1 else trial.name}"
                curves.setdefault(title, {})[result.method] = roc(*layer)
            if result.detector.gives_probability:
                totals = measures.reliability(trial, result)
                self.reliability[protocol] = totals + self.reliability.get(protocol, 0)
        labels = {"protocol": protocol, "scene": trial.scene, "trial": trial.name}
        self.runs.append({**labels, "method": result.method, "figures": figures})

    def summary(self) -> dict[str, dict[str, dict[str, float]]]:
        """By method and protocol."""
        groups = defaultdict(list)
        for run in self.runs:
            groups[run["method"], run["protocol"]].append(run)
        table: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
        for (method, protocol), runs in groups.items():
            table[method][protocol] = {
                key: measures.combine(protocol, key, runs) for key in runs[0]["figures"]
            }
        return dict(table)

    def as_json(self) -> str:
        versions = {"format_version": FORMAT_VERSION, "cubespot": __version__}
        reliability = {
            protocol: dict(zip(("pixels", "expected", "targets"), totals.tolist(), strict=True))
            for protocol, totals in self.reliability.items()
        }
        found = {"summary": self.summary(), "reliability": reliability, "runs": self.runs}
        return json.dumps(versions | found, indent=1)


def benchmark(
    methods: Sequence[str],
    protocols: Sequence[str],
    locate: Locate,
    *,
    out: Path | None = None,
    overwrite: bool = False,
) -> Benchmark:
    """Run each method, at its defaults, on each trial. `out` gets the JSON and the plots.

    On each scene, `auto` has the weights that were fitted without it, also to confirm others.
    """
    for method in methods:
        make_detector(method)
    for protocol in set(protocols) - set(PROTOCOLS):
        raise OptionError(
            f"There is no protocol '{protocol}'. Choose from: {', '.join(PROTOCOLS)}."
        )
    if out is None:
        return run_protocols(methods, protocols, locate)
    is_ours = is_signed(out / _FILES[-1], b'"cubespot"')
    with replacing(out, _FILES, is_ours=is_ours, overwrite=overwrite) as stage:
        found = run_protocols(methods, protocols, locate)
        for protocol, curves in found.curves.items():
            plot_rocs(curves, stage / f"roc-{protocol}.png")
        if found.reliability:
            plot_reliability(found.reliability, stage / _FILES[-2])
        (stage / _FILES[-1]).write_text(found.as_json(), "utf-8")
    return found


def run_protocols(
    methods: Sequence[str],
    protocols: Sequence[str],
    locate: Locate,
    auto: Callable[[str], Auto] = lambda scene: LeftOut(scene=scene),
) -> Benchmark:
    """`auto` gives that detector for a scene's name."""
    found = Benchmark()
    for protocol in protocols:
        try:
            each = list(PROTOCOLS[protocol][0](locate))
        except NoPublicCopyError as error:
            if len(protocols) == 1:
                raise
            log.warning("Left out protocol %s: %s", protocol, error)
            continue
        with progress(f"Protocol {protocol}", len(each) * len(methods)) as advance:
            for trial, method in product(each, methods):
                detector = make_detector(method)
                detector = auto(trial.scene) if isinstance(detector, Auto) else detector
                options = SearchOptions(method=method), CubeOptions()
                result = run_search(trial.cube, Asked(trial.target), detector, *options)
                found.add(protocol, trial, replace(result, judge=auto(trial.scene)))
                advance(1)
    return found
