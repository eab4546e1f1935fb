"""How far through its schedule a run is, when time, steps or both limit it."""

import time
from dataclasses import dataclass, field

from cubespot.objects.training.checkpoints import State

_VALIDATION_SHARE = 0.05
_VIEWS_SHARE = 0.12
_MAX_RESERVE_SHARE = 0.3


@dataclass
class Clock:
    state: State
    seconds: float | None
    steps: int
    validation_steps: float
    """About how many training steps one validation costs."""
    tries_views: bool = False
    last_tick: float = field(default_factory=time.monotonic)
    _step_seconds: float = 0.0

    def tick(self) -> float:
        """Count the time since the last tick against the budget, and return it."""
        now = time.monotonic()
        passed, self.last_tick = now - self.last_tick, now
        self.state.seconds += passed
        return passed

    def done_after_step(self) -> float:
        """The share of the schedule that has passed, now that one more step has ended."""
        passed, done = self.tick(), self.state.done
        self._step_seconds += 0.1 * (passed - self._step_seconds)
        if self.seconds is not None:
            closing = (1 + self.affordable_views()) * self.validation_steps * self._step_seconds
            left = (
                self.seconds - self.state.seconds - min(closing, _MAX_RESERVE_SHARE * self.seconds)
            )
            done = 1.0 if left <= 0 else done + (1 - done) * passed / (passed + left)
        return min(max(done, self.state.steps / self.steps), 1.0)

    def validation_gap(self) -> float:
        """The share of the run to leave between validations, so that they cost little."""
        return max(0.1, self._validation_share() / _VALIDATION_SHARE * 2)

    def affordable_views(self) -> int:
        """The most views that the closing validation can try; 0 if it cannot try several."""
        if not self.tries_views:
            return 0
        return next((n for n in (8, 4, 2) if n * self._validation_share() <= _VIEWS_SHARE), 0)

    def _validation_share(self) -> float:
        return self.validation_steps * self.state.done / max(self.state.steps, 1)
