"""A job: its file in jobs/, overlaid by `[jobs.NAME]`, its timetable, and when it is next due."""

import tomllib
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from apscheduler.triggers.base import BaseTrigger
from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, ValidationError, model_validator

from monitor.core import periods
from monitor.core.clock import MOST_DOUBLINGS, retry_wait
from monitor.core.models import Frozen
from monitor.core.software import shipped
from monitor.errors import SettingsError
from monitor.settings import Settings, explain_faults
from monitor.settings.service import DownloadSettings, Publisher
from monitor.store import jobs, loads
from monitor.store.jobs import Attempt

A_YEAR_IN_MINUTES = 366 * 24 * 60

FIRST_RETRY = timedelta(minutes=5)
CLOCK_SKEW = timedelta(minutes=5)  # between two machines that share a database
MONTHS_IN = {"quarter": 3, "year": 12}
NEVER = datetime.min.replace(tzinfo=UTC)


class Timetable(BaseTrigger):  # type: ignore[misc]
    """A crontab line, read as Debian's cron reads it.

    APScheduler's own `from_crontab` counts weekdays from Monday, and fires twice in the hour
    that is repeated in autumn.
    """

    def __init__(self, line: str, zone: tzinfo = UTC) -> None:
        if len(line.split()) != 5:
            raise ValueError("must have five fields: minute, hour, day, month and weekday")
        self._line, self._zone = line, zone

    def after(self, moment: datetime) -> datetime:
        try:
            # From within the repeated hour, the first time offered may already have passed.
            for local in CronSim(self._line, moment.astimezone(self._zone)):
                if (slot := local.astimezone(UTC)) > moment:
                    return slot
        except CronSimError as error:
            raise ValueError(f"is no crontab line ({error})") from None
        raise ValueError("names a day that never comes")

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return self.after(now)


def _crontab_line(line: str) -> str:
    Timetable(line).after(datetime(2000, 1, 1, tzinfo=UTC))
    return line


Minutes = Annotated[float, Field(gt=0, le=A_YEAR_IN_MINUTES)]


class Job(Frozen):
    name: str = Field(pattern=r"^[\w-]+$")
    description: str = ""
    enabled: bool = True
    when: Annotated[str, AfterValidator(_crontab_line)]
    fetch: tuple[Literal["inbox", Publisher], ...] = ()
    send: Literal["mail", "briefing"] | None = None
    # After its date, the job looks again until the period before that date is stored.
    awaits: Literal["quarter", "year"] | None = None
    look_again_minutes: Minutes = 24 * 60
    retry_minutes: Minutes = 240  # the longest wait after a failure
    overdue_minutes: Minutes = 120  # an attempt that runs longer makes the scheduler unhealthy

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if bool(self.fetch) == bool(self.send):
            raise ValueError("give either `fetch` or `send`")
        if self.awaits and not any(map(DownloadSettings().dataset_of, self.fetch)):
            raise ValueError(
                "only a job that fetches fdic, french or world-bank can await a period"
            )
        return self

    def timetable(self, settings: Settings) -> Timetable:
        return Timetable(self.when, ZoneInfo(settings.time_zone))


def jobs_of(settings: Settings, *, download: bool = True) -> list[Job]:
    """Those that are to run: first the user's own data, and mail once all data is in."""
    jobs = []
    for job in _all_jobs(settings):
        kept = tuple(
            source
            for source in job.fetch
            if source == "inbox" or (download and source not in settings.downloads.skip)
        )
        if job.enabled and (kept or job.send):
            jobs.append(job.model_copy(update={"fetch": kept}))
    # The World Bank's first download is by far the longest.
    return sorted(
        jobs, key=lambda job: ("inbox" not in job.fetch, not job.fetch, "world-bank" in job.fetch)
    )


def _all_jobs(settings: Settings) -> list[Job]:
    """The built-in jobs under the user's changes, and the user's own."""
    files = shipped("jobs").glob("*.toml")
    written = {path.stem: tomllib.loads(path.read_text(encoding="utf-8")) for path in files}
    jobs = []
    for name in sorted({*written, *settings.jobs}):
        chosen = written.get(name, {}) | settings.jobs.get(name, {}) | {"name": name}
        try:
            jobs.append(Job.model_validate(chosen))
        except ValidationError as error:
            hint = "" if name in written else f" (built-in jobs: {', '.join(sorted(written))})"
            raise SettingsError(f"[jobs.{name}]: {explain_faults(error)}{hint}") from None
    return jobs


@dataclass(frozen=True, kw_only=True)
class Due:
    at: datetime
    reason: str
    last: Attempt | None
    # With no usable record, no date can be said to have been missed.
    is_first: bool = False


def next_due(
    connection: sa.Connection, settings: Settings, job: Job, now: datetime, since: datetime = NEVER
) -> Due:
    """When a job is next due, and why.

    A failure from before `since`, when the settings were read, may have been put right.
    """
    if not (attempts := jobs.latest_attempts(connection, job.name, MOST_DOUBLINGS)):
        return Due(at=now, reason="has never run", last=None, is_first=True)
    last = attempts[0]
    if last.started_at > now + CLOCK_SKEW:
        return Due(at=now, reason="the clock was set back", last=last, is_first=True)
    if last.finished_at is None:
        return Due(at=now, reason="is running, or was interrupted", last=last)
    if last.problems:
        edited = _last_edit(settings.inbox) if "inbox" in job.fetch else NEVER
        if last.started_at < max(since, edited) <= now:
            return Due(at=now, reason="failed, and may have been mended", last=last)
        if "inbox" in job.fetch and last.finished_at < loads.present(connection, NEVER) <= now:
            return Due(at=now, reason="failed, but other data has arrived", last=last)
        return Due(at=last.finished_at + _back_off(job, attempts), reason="retry", last=last)
    slot = job.timetable(settings).after(last.started_at)
    look = last.started_at + timedelta(minutes=job.look_again_minutes)
    if look < slot and (period := _missing_period(connection, settings, job, slot)):
        return Due(at=look, reason=f"awaits {period}", last=last)
    return Due(at=slot, reason="on schedule", last=last)


def _back_off(job: Job, attempts: list[Attempt]) -> timedelta:
    failures = 0
    for attempt in attempts:
        if attempt.finished_at and not attempt.problems:
            break
        failures += attempt.repeats
    return retry_wait(failures, FIRST_RETRY, timedelta(minutes=job.retry_minutes))


def _missing_period(
    connection: sa.Connection, settings: Settings, job: Job, next_slot: datetime
) -> str | None:
    """The period that a job awaits, if it has not arrived.

    The last date lay one period before the next, and awaits the period before its own.
    """
    if not job.awaits:
        return None
    period = periods.shift(periods.containing(next_slot.date(), MONTHS_IN[job.awaits]), -2)
    filled = filter(None, map(settings.downloads.dataset_of, job.fetch))
    arrived = all(jobs.has_arrived(connection, kind, name, period) for kind, name in filled)
    return None if arrived else period


def _last_edit(inbox: Path) -> datetime:
    """When anything in the inbox last changed. A folder's own time shows a file's removal."""
    return max(map(_changed_at, (inbox, *inbox.rglob("*"))))


def _changed_at(path: Path) -> datetime:
    with suppress(OSError):
        return datetime.fromtimestamp(path.stat().st_ctime, UTC)
    return NEVER
