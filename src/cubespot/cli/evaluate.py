"""cubespot evaluate"""

from json import dumps
from math import isfinite

from cubespot.cli.printing import print_table
from cubespot.materials.evaluate import evaluate

_TITLES = {
    "auc": "ROC AUC (Pf, Pd)",
    "ap": "Average precision",
    "auc_tau_pd": "AUC (tau, Pd)",
    "auc_tau_pf": "AUC (tau, Pf)",
    "auc_oa": "AUC_OA",
    "auc_snpr": "AUC_SNPR",
}


def command(scores: str, /, *, truth: str, layer: int | None = None, json: bool = False) -> None:
    """Score a score map against a truth mask.

    Parameters
    ----------
    scores
        A score file, or the folder that `cubespot detect` wrote.
    truth
        A mask that is non-zero on the target: FILE or FILE:VARIABLE.
    layer
        Which material of a library search to score, from 1.
    json
        Print JSON instead of the table.
    """
    figures = evaluate(scores, truth, layer=layer)
    if json:
        print(dumps({key: value if isfinite(value) else None for key, value in figures.items()}))
    else:
        print_table(["metric", "value"], [[t, f"{figures[k]:.4f}"] for k, t in _TITLES.items()])
