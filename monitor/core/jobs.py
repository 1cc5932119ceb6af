"""What a job is doing as it runs, and its report: what it did, what to know, what failed."""

import gc
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from monitor.core.notes import Note, Topic
from monitor.errors import MonitorError

log = logging.getLogger("monitor")

_display: ContextVar[Callable[[int, int], None] | None] = ContextVar("display", default=None)


def tune_interpreter() -> None:
    """Set Python up for batch work, in a process that is the monitor's own."""
    gc.set_threshold(100_000, 10, 10)  # the default search for cycles takes a tenth of a job
    sys.setswitchinterval(0.0005)  # so that the threads which feed SQLite and workers seldom wait


@contextmanager
def step(description: str) -> Iterator[None]:
    """Show what a job is doing: as a live line at a terminal, and otherwise in the log."""
    if _display.get() or not log.isEnabledFor(logging.INFO):
        yield
    elif sys.stderr.isatty():
        with _live_line(description):
            yield
    else:
        log.info("%s ...", description)
        yield


def advance(done: int, total: int) -> None:
    """Show how far the current step has come."""
    if display := _display.get():
        display(done, total)


@contextmanager
def _live_line(description: str) -> Iterator[None]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=None)
        # One short of full, since more tasks may follow and a full bar stops its clock.
        token = _display.set(lambda done, total: bar.update(task, completed=done, total=total + 1))
        try:
            yield
        finally:
            _display.reset(token)


@dataclass
class JobReport:
    """What a job did and what failed. Each line is logged as it is added."""

    done: list[str] = field(default_factory=list)
    problems: list[Note] = field(default_factory=list)

    def did(self, message: str) -> None:
        self.done.append(message)
        log.info("%s", message)

    def note(self, *messages: str, most: int | None = None) -> None:
        for message in messages[:most]:
            log.info("  note: %s", message)
        if most is not None and len(messages) > most:
            log.info("  and %d more notes, which the page lists.", len(messages) - most)

    def fail(self, message: str, place: str = "", topic: Topic = Topic.OTHER) -> None:
        """Record a problem. Those with one `place`, by default the message, are one failure."""
        self.problems.append(Note(message, topic, place=place or message, banks=None))
        log.error("%s", message)

    @contextmanager
    def catch(
        self, work: str = "", *, place: str = "", topic: Topic = Topic.OTHER
    ) -> Iterator[None]:
        """Record a failure inside as a problem, so that the rest of the job still runs.

        Args:
            work: What is being done. It opens the message.
            place: What tells this failure from others, if `work` does not.
            topic: The kind of failure.
        """
        prefix, place = f"{work}: " if work else "", place or work
        try:
            yield
        except (MonitorError, OSError) as error:
            self.fail(f"{prefix}{error}", place, topic)
        except Exception as error:
            log.debug("The traceback:", exc_info=True)
            cause = f"{type(error).__name__}: {error}"
            message = f"{prefix}{cause} (a fault in the monitor; --verbose shows where)"
            self.fail(message, place, topic)
