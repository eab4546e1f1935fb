"""Progress for long steps: a bar on a terminal, an occasional log line elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

log = logging.getLogger("cubespot")

_BAR_AFTER_SECONDS = 0.5
_LOG_EVERY_SECONDS = 10.0


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. Quick steps show nothing."""
    started = logged = time.monotonic()
    done = 0.0
    show: Callable[[float], None] | None = None

    def advance(amount: float) -> None:
        nonlocal done, logged, show
        done += amount
        now = time.monotonic()
        if sys.stderr is not None and sys.stderr.isatty():
            if show is None and now - started > _BAR_AFTER_SECONDS:
                show = stack.enter_context(_bar(description, total))
            if show is not None:
                show(done)
        elif now - logged > _LOG_EVERY_SECONDS and 0 < done < total:
            logged = now
            left = (now - started) * (total - done) / done
            log.info("%s: %.0f%%, about %.0f s left", description, 100 * done / total, left)

    with ExitStack() as stack:
        yield advance


@contextmanager
def _bar(description: str, total: float) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda done: bar.update(task, completed=done)
