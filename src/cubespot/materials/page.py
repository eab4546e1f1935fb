"""The report on a material search: what goes on the page."""

import numpy as np

from cubespot.materials.detections import Detection
from cubespot.materials.figures import evaluation_svg
from cubespot.materials.listing import detection_table
from cubespot.materials.metrics import evaluate, roc
from cubespot.materials.regions import Regions
from cubespot.materials.scores import Scores
from cubespot.materials.selection import ListOptions
from cubespot.report.overlay import FITTED, FLOOR, Overlay, make_overlay
from cubespot.report.page import MAX_CANDIDATES, MAX_DETECTIONS, Accuracy, Page, Slider, Spectra
from cubespot.report.preview import preview

_RING = 2  # pixels from a box, past those that the object's edge mixes into
_METRICS = {
    "auc": ("ROC AUC", "area under (Pf, Pd); best 1"),
    "ap": ("Average precision", "best 1"),
    "auc_tau_pd": ("AUC (τ, Pd)", "target detection; best 1"),
    "auc_tau_pf": ("AUC (τ, Pf)", "background suppression; best 0"),
    "auc_oa": ("AUC_OA", "overall; best 2"),
    "auc_snpr": ("AUC_SNPR", "separation; higher is better"),
}


def result_page(result: Scores, truth: np.ndarray | None = None) -> Page:
    """Describe the page. At the slider's start it lists exactly the saved detections."""
    result.check_unchanged()
    scene, objects = result.scene, result.objects
    overlay = make_overlay(result.maps.planes, result.thresholds, result.maps.owners)
    np.copyto(overlay.materials, result.mask - 1, where=result.mask > 0)
    saved = objects.detections[:MAX_DETECTIONS]
    listed = saved + _candidates(result, overlay)
    table = detection_table(scene.cube, listed, truth)
    rows, cols = np.array([(d.peak_row, d.peak_col) for d in listed], int).reshape(-1, 2).T
    levels = overlay.levels[rows, cols].astype(int)
    limits = dict(zip(result.names, result.thresholds, strict=True))
    passed = np.array([found.score > limits[found.material] for found in listed], bool)
    levels = np.where(passed, levels.clip(min=FITTED + 1), levels.clip(FLOOR + 1, FITTED))
    names = result.names
    return Page(
        subject=names[0] if len(names) == 1 else f"{len(names):,} materials",
        table=table,
        total=len(objects.detections),
        classes=names,
        picture=preview(scene.cube, around=table.centres),
        slider=Slider(overlay.stops, overlay.thresholds, overlay.spans, FLOOR, FITTED, levels),
        facts=_facts(result),
        notes=result.notes,
        if_empty=_if_empty(result),
        unconfirmed=objects.unconfirmed,
        doubtful=[_is_doubtful(result, found) for found in listed],
        overlay=overlay,
        spectra=_spectra(result, listed, overlay),
        accuracy=None if truth is None else _accuracy(result, truth),
    )


def _candidates(result: Scores, overlay: Overlay) -> list[Detection]:
    """The best objects that were not saved: unconfirmed, or below the fitted thresholds."""
    if len(result.objects.detections) > MAX_DETECTIONS:
        return []
    best, unconfirmed = ListOptions(min_area=result.listing.min_area, top=MAX_CANDIDATES), []
    if result.objects.unconfirmed:
        every = result.regions
        doubtful = every.keep(~every.confirmed[every.starts])
        unconfirmed = result.select(doubtful, best, confirm=False).detections
    taken = np.zeros(overlay.levels.shape, bool)
    taken[result.regions.rows, result.regions.cols] = True
    lower = Regions.above(result.maps, overlay.scores_at(FLOOR).tolist())
    peaks = lower.rows[lower.starts], lower.cols[lower.starts]
    lower = result.judged(lower.keep(~taken[peaks]), result.maps, result.scene)
    new = result.select(lower, best, confirm=False).detections
    new.sort(key=lambda found: -int(overlay.levels[found.peak_row, found.peak_col]))
    kept = [found for found in unconfirmed if not result.mask[found.peak_row, found.peak_col]]
    return kept + new


def _is_doubtful(result: Scores, found: Detection) -> bool:
    return result.confirms(result.listing) and not found.confirmed


def _spectra(result: Scores, listed: list[Detection], overlay: Overlay) -> Spectra:
    """Each object's fullest pixel, and the median of the background at eight places round it."""
    scene = result.scene
    positions = np.array([(d.fullest_row, d.fullest_col, *d.box) for d in listed], int)
    rows, cols, top, left, bottom, right = positions.reshape(-1, 6).T
    ring_rows = np.column_stack([top - _RING, rows, bottom - 1 + _RING])[
        :, [0, 0, 0, 1, 1, 2, 2, 2]
    ]
    ring_cols = np.column_stack([left - _RING, cols, right - 1 + _RING])[
        :, [0, 1, 2, 0, 2, 0, 1, 2]
    ]
    ring = ring_rows.clip(0, scene.cube.shape[0] - 1), ring_cols.clip(0, scene.cube.shape[1] - 1)
    places = (np.column_stack(pair).ravel() for pair in zip((rows, cols), ring, strict=True))
    pixels = scene.pixels(*places).reshape(len(rows), 9, len(scene.bands))
    levels = overlay.levels[ring]
    around = np.tile(result.background.mean, (len(rows), 1))
    for n, usable in enumerate((levels > 0) & (levels <= FITTED)):
        if usable.any():
            around[n] = np.median(pixels[n, 1:][usable], axis=0)
    deviation = np.sqrt(np.diag(result.background.covariance))
    query = result.query
    targets = [query.targets[query.materials == n].mean(axis=0) for n in np.unique(query.materials)]
    means = np.reshape(targets, (-1, len(scene.bands)))
    return Spectra(scene.bands, pixels[:, 0], around, means, result.background.mean, deviation)


def _if_empty(result: Scores) -> str:
    if not result.detector.needs_target:
        return "Nothing stands out from the background at the chosen threshold."
    best = "" if result.objects.detections else f"{result.best_candidate} ".replace("`", "'")
    return (
        "Nothing is probable enough to list. The material may be absent, or cover too little of a "
        f"pixel to show. {best}Run `cubespot sensitivity` with the same cube and target to learn "
        "the smallest share of a pixel that would have been found."
    )


def _facts(result: Scores) -> dict[str, str]:
    scene = result.scene
    rows, cols, bands = scene.cube.shape
    options = result.detector.model_dump(mode="json").items()
    unconfirmed, rate = result.objects.unconfirmed, result.false_alarm_rate
    low, high = min(result.thresholds), max(result.thresholds)
    facts = {
        "Method": result.method,
        "Options": ", ".join(f"{name} {value}" for name, value in options if value is not None),
        "Scores": "probabilities that a pixel holds the material"
        * result.detector.gives_probability,
        "False-alarm rate": f"{rate:g} of the background's pixels" if rate else "",
        "Threshold": f"{low:.4g}" + f" to {high:.4g}, by material" * (high > low),
        "Left out": f"{unconfirmed:,} that passed the threshold but were not probable enough"
        * bool(unconfirmed),
        "Pixels searched": f"{scene.count:,} of {rows * cols:,}",
        "Bands used": f"{len(scene.bands)} of {bands}",
        "Inputs": ", ".join(path.name for path in result.inputs[:12])
        + f" and {len(result.inputs) - 12} more" * (len(result.inputs) > 12),
    }
    return {name: text for name, text in facts.items() if text}


def _accuracy(result: Scores, truth: np.ndarray) -> Accuracy:
    scores = result.maps.best()
    figures, curve = evaluate(scores, truth), roc(scores, truth)
    metrics = [
        (name, f"{figures[key]:.4f}" if figures[key] < 10 else f"{figures[key]:,.1f}", meaning)
        for key, (name, meaning) in _METRICS.items()
    ]
    caption = f"{curve.hits[-1]:,} target and {curve.false_alarms[-1]:,} background pixels."
    if len(result.names) > 1:
        caption += " Each pixel counts with its highest score for any material."
    return Accuracy(truth, metrics, evaluation_svg(curve), caption)
