"""The figures of `cubespot validate`, each written as one PNG."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cubespot.objects.metrics import BoxMetrics
from cubespot.report.palette import CATEGORIES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_CLASSES = 24
_NAME_LENGTH = 24
_DASHES = ("-", "--", ":", "-.")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a name is a dollar
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "grid.color": "#e6e8eb",
}


def plot_precision_recall(metrics: BoxMetrics, path: Path) -> None:
    """A curve for each class at IoU 0.5, with a dot where the threshold puts it."""
    entries = [metrics.per_class[label] for label in _commonest(metrics)]
    with _figure(path, 8, max(4.6, 0.24 * len(entries))) as figure:
        axes = figure.subplots()
        lines, names = [], []
        for style, entry in enumerate(entry for entry in entries if entry.boxes):
            assert entry.curve is not None and entry.recall is not None
            colour = CATEGORIES[style % len(CATEGORIES)]
            dashes = _DASHES[style // len(CATEGORIES)]
            lines += axes.plot(np.linspace(0, 1, 101), entry.curve, dashes, color=colour)
            names.append(f"{_short(entry.name)} ({entry.ap50:.2f})")
            if entry.precision is not None:
                axes.plot(entry.recall, entry.precision, "o", color=colour, markeredgecolor="white")
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(-0.01, 1.02))
        axes.set_title(
            f"mAP50 {metrics.map50:.3f}. Dots mark scores of {metrics.threshold:.2f} and above."
        )
        axes.grid()
        figure.legend(lines, names, title="Class (AP50)", loc="outside right upper", frameon=False)


def plot_confusion(metrics: BoxMetrics, path: Path) -> None:
    """Counts of labelled class against detected class, shaded by their share of the row."""
    shown = _commonest(metrics)
    names = [_short(metrics.classes[label]) for label in shown]
    counts = metrics.confusion[np.ix_([*shown, -1], [*shown, -1])]
    totals = metrics.confusion[shown].sum(axis=1)
    # False alarms have no total of their own: they are shaded against the class's labelled boxes.
    shares = np.vstack(
        [counts[:-1] / totals[:, None].clip(1), counts[-1] / np.append(totals, 1).clip(1)]
    )
    side = 3.4 + 0.42 * len(counts)
    with _figure(path, side + 0.6, side) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, col), count in np.ndenumerate(counts):
            if count or row == col < len(shown):
                colour = "white" if shares[row, col] > 0.55 else "black"
                axes.text(col, row, str(count), ha="center", va="center", color=colour)
        axes.set_xticks(range(len(counts)), [*names, "(missed)"], rotation=40, ha="right")
        axes.set_yticks(range(len(counts)), [*names, "(nothing)"])
        axes.set(xlabel="Detected as", ylabel="Labelled as")
        axes.spines[:].set_visible(False)
        axes.set_title(f"Scores of {metrics.threshold:.2f} and above, at IoU 0.5")


def plot_band_importance(
    importance: np.ndarray, names: Sequence[str], wavelengths: np.ndarray | None, path: Path
) -> None:
    """A row of bars for each of the (cubes, bands) rows, after Figure 9 of the SDCM paper."""
    places = np.arange(1.0, importance.shape[1] + 1) if wavelengths is None else wavelengths
    gaps = np.diff(np.unique(places))
    width = 0.85 * float(np.median(gaps)) if gaps.size else 1.0
    with _figure(path, 8, 1.2 + 1.4 * len(names)) as figure:
        panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        for axes, name, row in zip(panels, names, importance, strict=True):
            axes.bar(places, row, min(width, 0.04 * np.ptp(places) + 0.7), color=CATEGORIES[0])
            axes.set_title(_short(name, 60), fontsize=10)
            axes.set(ylim=(0, 1.05), yticks=[0, 0.5, 1])
            axes.grid(axis="y")
        panels[-1].set_xlabel("Band" if wavelengths is None else "Wavelength (nm)")
        panels[-1].locator_params(axis="x", integer=True)
        figure.supylabel("Importance", fontsize=10)
        figure.suptitle("How much each band moves the model's scores")


def _commonest(metrics: BoxMetrics) -> list[int]:
    """As many classes as a figure can show, in their own order."""
    order = sorted(range(len(metrics.per_class)), key=lambda n: -metrics.per_class[n].boxes)
    return sorted(order[:MAX_CLASSES])


def _short(name: str, length: int = _NAME_LENGTH) -> str:
    name = "".join(filter(str.isprintable, name))
    return name if len(name) <= length else name[: length - 1] + "…"


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator["Figure"]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        figure.savefig(path, format="png", dpi=120)
