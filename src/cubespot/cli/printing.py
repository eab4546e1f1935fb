"""Plain text for the terminal. Nothing in a name is ever taken as markup or a control code."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cubespot.materials.detections import Detection, Objects
    from cubespot.materials.result import Result
    from cubespot.runs.batch import Outcome

_MOST_LISTED = 10
_NAME_WIDTH = 40


def printable(text: str) -> str:
    """The text with its control characters spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def print_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns, leaving out those with nothing in them."""
    lines = [[printable(cell) for cell in line] for line in (titles, *rows)]
    widths = {
        column: max(len(line[column]) for line in lines)
        for column in range(len(titles))
        if any(row[column] for row in rows)
    }
    for line in lines:
        print("  ".join(line[column].ljust(width) for column, width in widths.items()).rstrip())


def print_outcomes(outcomes: "Iterable[Outcome]", out: Path) -> int:
    """What became of a batch's scenes. Returns the exit code."""
    from cubespot.runs.batch import SUMMARY_NAME
    from cubespot.runs.record import read_run

    counts = Counter(outcome.status for outcome in outcomes)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(f"Scenes: {tally}. See {out / SUMMARY_NAME}")
    record = read_run(out)
    if merged := record["merged"]:
        print(
            f"Objects that lie in several scenes count once in the joint tables: "
            f"{record['detections']:,} in all, of {record['detections'] + merged:,} listed."
        )
    return 1 if counts["failed"] else 0


def print_result(result: "Result", out: Path) -> None:
    """The decisions made on the input, the best detections and where the rest is."""
    for note in result.notes:
        print(printable(note))
    found = result.objects.detections
    print()
    print_list(found, result.objects, result.method, result.scene.cube.origin)
    if not found:
        print(printable(str(result.best_candidate)))
    if not found and result.detector.needs_target:
        print("`cubespot sensitivity` measures how small a target this search would have found.")
    report = out / "report.html"
    print(f"\nSaved in {out}" + (f". Open {report}" if report.exists() else ""))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_list(
    found: "Sequence[Detection]", objects: "Objects", method: str, origin: tuple[int, int]
) -> None:
    """The best of a list's detections, and what it leaves out."""
    names, (top, left) = objects.names, origin
    what = names[0] if len(names) == 1 else f"{len(names)} materials"
    pixels = len(objects.rows)
    cover = f", in {_counted(pixels, 'pixel')}" * bool(found)
    print(f"{_counted(len(found), 'detection')} of {printable(what)} by {method}{cover}.")
    doubts = any(d.confirmed is False for d in found)
    rows = [
        [
            str(d.rank),
            d.material[:_NAME_WIDTH] if len(names) > 1 else "",
            f"{top + d.row:.1f}",
            f"{left + d.col:.1f}",
            str(d.area),
            f"{d.score:.3g}",
            "" if d.probability is None or method == "auto" else f"{d.probability:.2f}",
            "" if d.fill is None else f"{d.fill:.0%}",
            "" if d.angle is None else f"{d.angle:.1f}",
            ("yes" if d.confirmed else "no") * doubts,
        ]
        for d in found[:_MOST_LISTED]
    ]
    if rows:
        measures = ["score", "probability", "fill", "angle", "confirmed"]
        print_table(["rank", "material", "row", "col", "pixels", *measures], rows)
    if objects.unconfirmed:
        print(
            f"{objects.unconfirmed:,} more passed the threshold, but are not probable enough; "
            "a search with --no-confirm lists them."
        )
    if objects.trimmed:
        print(f"{objects.trimmed:,} more are left out by --min-area or --top.")
