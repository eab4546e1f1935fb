"""The colours that all pictures share."""

from colorsys import hsv_to_rgb

import numpy as np

# Okabe and Ito's set, which colour-blind readers can tell apart, for lines on white.
CATEGORIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# Brighter ones, for marks on a scene.
MARKS = ("#ffd60a", "#ff4fa3", "#22d3ee", "#ff8a2b", "#8df53c", "#b592ff", "#ff5449")
OTHER_MARKS = "#d4dae1"
NO_DATA = (24, 28, 34)

_HEAT = ((6, 6, 20), (58, 22, 104), (142, 40, 118), (220, 78, 78), (250, 158, 60), (252, 250, 180))


def mark_colours(count: int) -> list[str]:
    """As many colours that differ, with `MARKS` first. The hue turns by the golden angle."""
    more = (
        hsv_to_rgb(0.382 * n % 1, 0.9 - 0.5 * (0.755 * n % 1), 1 - 0.4 * (0.57 * n % 1))
        for n in range(1, count - len(MARKS) + 1)
    )
    return [*MARKS, *(f"#{bytes(round(255 * part) for part in rgb).hex()}" for rgb in more)][:count]


def heat(levels: np.ndarray) -> np.ndarray:
    """(..., 3) uint8 colours for levels from 0 to 1, growing steadily brighter."""
    anchors = np.linspace(0, 1, len(_HEAT))
    channels = [np.interp(levels, anchors, channel) for channel in zip(*_HEAT, strict=True)]
    return np.stack(channels, axis=-1).round().astype(np.uint8)
