"""Three ROC curves and separability (the diffusion paper's Figures 4 and 6), and reliability."""

import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cubespot.core.files import atomic_file
from cubespot.materials.metrics import Roc
from cubespot.report.palette import CATEGORIES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STEPS = 400
_FEWEST_IN_BIN = 10
_DASHES = ("-", "--", ":", "-.")
_PANEL_INCHES = (3.6, 2.9)


def plot_rocs(curves: Mapping[str, Mapping[str, Roc]], path: Path) -> None:
    """Write one PNG of `curves[scene][method]`: a row of three plots for each scene."""
    methods = list(dict.fromkeys(method for scene in curves.values() for method in scene))
    figure = _figure(3, len(curves))
    lines = {}
    for axes, (scene, rocs) in zip(
        figure.subplots(len(curves), 3, squeeze=False), curves.items(), strict=True
    ):
        for method, curve in rocs.items():
            _draw_curves(axes, curve, methods.index(method))
            lines[method] = axes[0].lines[-1]
        _label_curves(axes, max((int(roc.false_alarms[-1]) for roc in rocs.values()), default=1))
        axes[0].set_title(scene, loc="left", fontweight="bold", parse_math=False)
    legend = figure.legend(
        list(lines.values()), list(lines), loc="outside upper center", ncols=6, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    with atomic_file(path) as scratch:
        figure.savefig(scratch, format="png", dpi=110)


def plot_reliability(totals: Mapping[str, np.ndarray], path: Path) -> None:
    """Write a PNG of stated against true probability, from (3, bins) pixels, sums and targets."""
    figure = _figure(1, 1)
    figure.set_size_inches(5.2, 4.6)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="#9aa1a9", linestyle="--", linewidth=1)
    for style, (name, (pixels, expected, targets)) in enumerate(totals.items()):
        enough = pixels >= _FEWEST_IN_BIN
        stated, true = (part[enough] / pixels[enough] for part in (expected, targets))
        axes.plot(
            stated, true, "o-", color=CATEGORIES[style % len(CATEGORIES)], label=name, markersize=4
        )
    axes.set(xlabel="Probability stated", ylabel="Share of those pixels that hold the material")
    axes.legend(frameon=False)
    _tidy(axes)
    with atomic_file(path) as scratch:
        figure.savefig(scratch, format="png", dpi=110)


def evaluation_svg(curve: Roc) -> bytes:
    """One method's three curves and its separability plot, side by side."""
    figure = _figure(4, 1)
    axes = figure.subplots(1, 4)
    _draw_curves(axes, curve, 0)
    _label_curves(axes, int(curve.false_alarms[-1]))
    _draw_separability(axes[3], curve)
    titles = ("Overall detection", "Target detection", "Background suppression", "Separability")
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title, loc="left", fontsize=11)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def _figure(columns: int, rows: int) -> "Figure":
    # No pyplot, so a user's own backend and open figures are left alone.
    from matplotlib.figure import Figure

    width, height = _PANEL_INCHES
    return Figure(figsize=(width * columns, height * rows + 0.3), layout="constrained")


def _draw_curves(axes: Sequence["Axes"], curve: Roc, style: int) -> None:
    keep = _corners(curve)
    tau, pd, pf = curve.thresholds[keep], curve.pd[keep], curve.pf[keep]
    colour = CATEGORIES[style % len(CATEGORIES)]
    dashes = _DASHES[style // len(CATEGORIES) % len(_DASHES)]
    axes[0].plot(*_on_log_axis(pf, pd, int(curve.false_alarms[-1])), color=colour, linestyle=dashes)
    for panel, rate in ((axes[1], pd), (axes[2], pf)):
        panel.plot(tau, rate, color=colour, linestyle=dashes, drawstyle="steps-post")


def _on_log_axis(pf: np.ndarray, pd: np.ndarray, background_pixels: int) -> np.ndarray:
    """(2, n) points of a ROC curve. Tied scores give straight lines, which bend on this axis."""
    between = np.geomspace(0.5 / background_pixels, 1, _STEPS)
    added = between, np.interp(between, np.append(0, pf), np.append(0, pd))
    points = np.hstack([np.stack([pf, pd])[:, pf > 0], added])
    return points[:, np.lexsort(points[::-1])]


def _corners(curve: Roc) -> np.ndarray:
    """Few enough points to draw: both sides of each visible step along any axis."""
    count = curve.false_alarms
    axes = (curve.thresholds, curve.pd, curve.pf, np.log1p(count) / math.log1p(count[-1]))
    steps = np.concatenate([np.flatnonzero(np.diff(np.floor(axis * _STEPS))) for axis in axes])
    return np.unique(np.concatenate([[0, len(count) - 1], steps, steps + 1]))


def _label_curves(axes: Sequence["Axes"], background_pixels: int) -> None:
    pd, pf, tau = "Probability of detection", "Probability of false alarm", "Threshold (scaled)"
    for panel, (x, y) in zip(axes, ((pf, pd), (tau, pd), (tau, pf)), strict=False):
        panel.set(xlabel=x, ylabel=y, ylim=(-0.02, 1.02))
        _tidy(panel)
    axes[0].set(xscale="log", xlim=(0.5 / background_pixels, 1))
    axes[0].minorticks_off()
    axes[1].set_xlim(-0.01, 1)
    axes[2].set_xlim(-0.01, 1)


def _draw_separability(axes: "Axes", curve: Roc) -> None:
    """Boxes from the 10th to the 90th percentile, and whiskers to the extremes."""
    boxes = []
    for label, counts in (("Target", curve.hits), ("Background", curve.false_alarms)):
        ranks = np.maximum(np.ceil(np.array([0, 0.1, 0.5, 0.9, 1]) * counts[-1]), 1)
        levels = curve.thresholds[np.searchsorted(counts, ranks)]
        boxes.append(dict(zip(("whishi", "q3", "med", "q1", "whislo"), levels, strict=True)))
        boxes[-1]["label"] = label
    drawn = axes.bxp(
        boxes, showfliers=False, patch_artist=True, widths=0.5, medianprops={"color": "black"}
    )
    for box, colour in zip(drawn["boxes"], (CATEGORIES[1], CATEGORIES[0]), strict=True):
        box.set_facecolor(colour)
    axes.set(ylabel="Score (scaled)", ylim=(-0.02, 1.02))
    _tidy(axes)


def _tidy(axes: "Axes") -> None:
    axes.grid(color="#e6e8eb", linewidth=0.8)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
