"""The tables of JCAMP-DX: plain, packed, squeezed, as differences and with repeat counts."""

import re

import numpy as np

from cubespot.core.errors import ReadError

MAX_POINTS = 10_000_000
# A letter stands for a number's sign and first digit, and tells what kind of number it is.
_SQUEEZED = dict(zip("ihgfedcba@ABCDEFGHI", range(-9, 10), strict=True))
_DIFFERENCE = dict(zip("rqponmlkj%JKLMNOPQR", range(-9, 10), strict=True))
_REPEAT = dict(zip("STUVWXYZs", range(1, 10), strict=True))
_DIGITS = _SQUEEZED | _DIFFERENCE | _REPEAT
_DECIMAL = r"[-+]?(?:\d+\.?\d*|\.\d+)"
_PLAIN = re.compile(rf'{_DECIMAL}(?:[Ee][-+]?\d+)?|[^\s,;"]')
_COMPRESSED = re.compile(rf'{_DECIMAL}|[@%A-Za-s]\d*\.?\d*|[^\s,;"]')
# E is both an exponent and a squeezed 5. An exponent has a sign, or a fraction before it.
_EXPONENT = re.compile(r"[Ee](?=[-+]\d)|\.\d+[Ee](?=\d{1,2}\b)")


def read_pairs(table: str, file: str) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of an (XY..XY) table."""
    if letter := re.search(r"[^\W\dEe]|[@%]", table):
        raise _damaged(file, f"'{letter[0]}' where a number belongs")
    numbers = np.array([_value(token, file) for token in _PLAIN.findall(table)])
    if numbers.size % 2:
        raise _damaged(file, "an x without its y")
    return numbers[::2], numbers[1::2]


def read_runs(table: str, file: str, room: int) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of an (X++(Y..Y)) table. Only the first y of a line has an x; others get NaN."""
    compressed = any(letter in _DIGITS for letter in set(_EXPONENT.sub("", table)))
    values: list[float] = []
    starts: dict[int, float] = {}
    repeats_last = False
    for line in table.split("\n"):
        if not (tokens := (_COMPRESSED if compressed else _PLAIN).findall(line)):
            continue
        run, ends_in_difference = _expand(tokens[1:], file, room - len(values))
        if not run:
            raise _damaged(file, f"no y in the line '{line[:40]}'")
        # After a difference, the next line starts with the same value again, as a check.
        if repeats_last and not np.isclose(values.pop(), run[0], equal_nan=True):
            raise _damaged(file, f"differences that do not add up before '{line[:40]}'")
        starts[len(values)] = _value(tokens[0], file)
        values += run
        repeats_last = ends_in_difference
    axis = np.full(len(values), np.nan)
    axis[list(starts)] = list(starts.values())
    return axis, np.array(values)


def _expand(tokens: list[str], file: str, room: int) -> tuple[list[float], bool]:
    """One line's values, and whether the last was written as a difference."""
    run: list[float] = []
    step = None
    for token in tokens:
        number = _value(token, file)
        if not run and (token[0] in _DIFFERENCE or token[0] in _REPEAT):
            raise _damaged(file, f"'{token[:20]}' with no value before it")
        if not len(run) + (number if token[0] in _REPEAT else 1) <= room:
            raise ReadError(f"{file} has over {MAX_POINTS:,} values. Split it.")
        if token[0] in _REPEAT:
            last = run[-1]
            run += [last + (step or 0) * count for count in range(1, int(number))]
        elif token[0] in _DIFFERENCE:
            step = number
            run.append(run[-1] + step)
        else:
            step = None
            run.append(number)
    return run, step is not None


def _value(token: str, file: str) -> float:
    if token == "?":
        return np.nan
    try:
        value = float(f"{_DIGITS[token[0]]}{token[1:]}" if token[0] in _DIGITS else token)
    except ValueError:
        raise _damaged(file, f"'{token[:20]}' where a number belongs") from None
    return value if abs(value) < 1e30 else np.nan


def _damaged(file: str, fault: str) -> ReadError:
    return ReadError(f"The JCAMP-DX table in {file} has {fault}. Export it again.")
