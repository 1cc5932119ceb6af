"""Files that fail to load: whose fault a failure is, how long it lasts, and when to try again."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path

from monitor.core.clock import retry_wait
from monitor.core.jobs import JobReport
from monitor.core.notes import storable
from monitor.errors import InputError
from monitor.ingest.inbox import Batch, Inbox, stamp
from monitor.store.jobs import FailedFile

FIRST_RETRY, LONGEST_RETRY = timedelta(minutes=5), timedelta(hours=4)

# Given the paths of some files, makes a failure inside theirs, and goes on.
Blame = Callable[..., AbstractContextManager[None]]


class StillCopyingError(InputError):
    pass


@dataclass
class Failures:
    """The files that failed in one job, and those that it left for the next."""

    report: JobReport
    now: datetime
    problems: dict[str, str] = field(default_factory=dict)  # by path
    _postponed: set[str] = field(default_factory=set)
    _folder_stamps: dict[str, str] = field(default_factory=dict)  # by path

    @contextmanager
    def blame(self, *paths: str) -> Iterator[None]:
        """Report an error inside as the failure of these files, and go on."""
        count = len(self.report.problems)
        with self.report.catch(place=paths[0]):
            yield
        for problem in self.report.problems[count:]:
            self.problems |= dict.fromkeys(paths, problem)

    @contextmanager
    def blame_unless_copying(self, *paths: str) -> Iterator[None]:
        """As `blame`, but a file that is still being copied waits, as is routine in an inbox."""
        with self.blame(*paths):
            try:
                yield
            except StillCopyingError as waiting:
                self._postponed.update(paths)
                self.report.note(str(waiting))

    def backs_off(self, batch: Batch, before: Mapping[str, FailedFile]) -> bool:
        """Postpone an unchanged folder whose failed files are not yet due for another attempt."""
        paths = [str(path) for path in batch.files]
        failed = [before[path] for path in paths if path in before]
        if not failed or any(map(self._is_due, failed)):
            return False
        if {file.folder_stamp for file in failed} != {_stamp_of(batch)}:
            return False
        self._postponed.update(paths)
        return True

    def stamp_folder(self, batch: Batch) -> None:
        """Remember how a folder with failed files looks, so that any change to it ends the wait."""
        if failing := self.problems.keys() & map(str, batch.files):
            self._folder_stamps |= dict.fromkeys(failing, _stamp_of(batch))

    def lasting(self, inbox: Inbox, before: Mapping[str, FailedFile]) -> dict[str, FailedFile]:
        """The failures to keep on record. Each lasts until its file loads or goes."""
        failed = {
            path: file
            for path, file in before.items()
            if path in self._postponed or (not inbox.contains(path) and Path(path).exists())
        }
        for path, problem in self.problems.items():
            path = storable(path)
            since, attempts = (
                (before[path].since, before[path].attempts) if path in before else (self.now, 0)
            )
            folder = self._folder_stamps.get(path, "")
            failed[path] = FailedFile(
                path, storable(problem), since, self.now, attempts + 1, folder
            )
        return failed

    def _is_due(self, failed: FailedFile) -> bool:
        wait = retry_wait(failed.attempts, FIRST_RETRY, LONGEST_RETRY)
        return not failed.tried_at <= self.now < failed.tried_at + wait


def _stamp_of(batch: Batch) -> str:
    stamps = [(path, path.exists() and stamp(path), chosen) for path, chosen in batch.files.items()]
    return sha256(ascii(stamps).encode()).hexdigest()
