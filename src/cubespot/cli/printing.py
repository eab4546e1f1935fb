"""Plain text for the terminal. Nothing in a name is ever taken as markup or a control code."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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

    counts = Counter(outcome.status for outcome in outcomes)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(f"Scenes: {tally}. See {out / SUMMARY_NAME}")
    return 1 if counts["failed"] else 0


def print_result(result: "Result", out: Path) -> None:
    """The decisions made on the input, the best detections and where the rest is."""
    for note in result.notes:
        print(printable(note))
    found, (top, left) = result.objects.detections, result.scene.cube.origin
    what = result.names[0] if len(result.names) == 1 else f"{len(result.names)} materials"
    print(
        f"\n{len(found):,} detection{'s' * (len(found) != 1)} of {printable(what)} by "
        f"{result.method}, at a false-alarm rate of {result.false_alarm_rate:.2g} per pixel."
    )
    rows = [
        [
            str(d.rank),
            d.material[:_NAME_WIDTH] if len(result.names) > 1 else "",
            f"{top + d.row:.1f}",
            f"{left + d.col:.1f}",
            str(d.area),
            f"{d.score:.3g}",
            "" if d.fill is None else f"{d.fill:.0%}",
            "" if d.angle is None else f"{d.angle:.1f}",
            "" if result.confirm else "yes" if d.confirmed else "no",
        ]
        for d in found[:_MOST_LISTED]
    ]
    if rows:
        titles = ["rank", "material", "row", "col", "pixels", "score", "fill", "angle", "confirmed"]
        print_table(titles, rows)
    elif result.detector.needs_target:
        print("`cubespot sensitivity` measures how small a target this search would have found.")
    if unconfirmed := result.objects.unconfirmed:
        print(
            f"{unconfirmed:,} more passed the threshold, but the spectrum did not bear them out; "
            "--no-confirm lists them."
        )
    report = out / "report.html"
    print(f"\nSaved in {out}" + (f". Open {report}" if report.exists() else ""))
