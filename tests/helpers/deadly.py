"""A source that worker processes can import."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

from cubespot.core.source import Source


@dataclass
class Deadly(Source):
    """Kills the first worker that reads the second half of the scene."""

    parent: Source
    marker: Path
    home: int

    def __post_init__(self):
        self.shape, self.dtype = self.parent.shape, self.parent.dtype

    def read(self, rows, cols):
        if os.getpid() != self.home and rows.start > 60 and not self.marker.exists():
            self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return self.parent.read(rows, cols)
