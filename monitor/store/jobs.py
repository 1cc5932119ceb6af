"""The record of every attempt at a job, and of the inbox files that could not be loaded."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from monitor.core.notes import Note
from monitor.kinds import Kind
from monitor.store import schema
from monitor.store.schema import job_attempts, observations

MOST_ATTEMPTS_COUNTED = 100


@dataclass(frozen=True, kw_only=True)
class Attempt:
    id: int
    job: str
    started_at: datetime
    finished_at: datetime | None  # None while it runs, and for ever if it was killed
    summary: str
    problems: list[Note]
    repeats: int = 1  # how many idle attempts in a row this one, the last, stands for

    @property
    def result(self) -> str:
        return "unfinished" if self.finished_at is None else "failed" if self.problems else "ok"


def start_attempt(connection: sa.Connection, job: str, now: datetime) -> int:
    row = job_attempts.insert().values(job=job, started_at=now, summary="", problems=[])
    attempt_id: int = connection.execute(row.returning(job_attempts.c.id)).scalar_one()
    return attempt_id


def finish_attempt(
    connection: sa.Connection,
    attempt_id: int,
    now: datetime,
    summary: str,
    problems: Sequence[Note],
) -> None:
    change = job_attempts.update().where(job_attempts.c.id == attempt_id)
    connection.execute(change.values(finished_at=now, summary=summary, problems=list(problems)))


def last_finished(connection: sa.Connection) -> list[Attempt]:
    """Each job's latest attempt that came to an end."""
    ended = job_attempts.c.finished_at.is_not(None)
    latest = sa.select(sa.func.max(job_attempts.c.id)).where(ended).group_by(job_attempts.c.job)
    query = sa.select(job_attempts).where(job_attempts.c.id.in_(latest))
    return [Attempt(**row) for row in connection.execute(query.order_by("job")).mappings()]


class FailedFile(NamedTuple):
    """The columns of `failed_files` explain the fields."""

    path: str
    problem: str
    since: datetime
    tried_at: datetime
    attempts: int
    folder_stamp: str


def failed_files(connection: sa.Connection) -> list[FailedFile]:
    rows = connection.execute(sa.select(*schema.failed_files.c[FailedFile._fields]))
    return sorted(map(FailedFile._make, rows))


def replace_failed_files(connection: sa.Connection, failed: Collection[FailedFile]) -> None:
    connection.execute(schema.failed_files.delete())
    if failed:
        connection.execute(schema.failed_files.insert(), [file._asdict() for file in failed])


class Failure(NamedTuple):
    place: str  # the file, or the work that failed
    message: str
    attempts: int  # that have failed in a row
    job: str = ""  # empty for a file


def open_failures(connection: sa.Connection) -> list[Failure]:
    """All that fails now: inbox files, and the problems of each job's last attempt.

    Failures are told apart by their place, so that one which lasts neither alerts again nor hides
    the next.
    """
    # Two files that contradict each other have one message.
    of_files = {file.problem: file for file in reversed(failed_files(connection))}.values()
    by_place = {file.path: Failure(file.path, file.problem, file.attempts) for file in of_files}
    for attempt in (attempt for attempt in last_finished(connection) if attempt.problems):
        recent = latest_attempts(connection, attempt.job, MOST_ATTEMPTS_COUNTED)
        for problem in attempt.problems:
            place, attempts = problem.place, 0
            for earlier in (earlier for earlier in recent if earlier.finished_at):
                if all(earlier.place != place for earlier in earlier.problems):
                    break
                attempts += earlier.repeats
            if place not in by_place or attempts > by_place[place].attempts:
                message = f"In the job {attempt.job}: {problem}"
                by_place[place] = Failure(place, message, attempts, attempt.job)
    return sorted(by_place.values())


def recent_attempts(connection: sa.Connection, most: int) -> list[Attempt]:
    query = sa.select(job_attempts).order_by(job_attempts.c.id.desc()).limit(most)
    return [Attempt(**row) for row in connection.execute(query).mappings()]


def latest_attempts(connection: sa.Connection, job: str, most: int) -> list[Attempt]:
    """One job's, newest first."""
    query = sa.select(job_attempts).where(job_attempts.c.job == job)
    rows = connection.execute(query.order_by(job_attempts.c.id.desc()).limit(most))
    return [Attempt(**row) for row in rows.mappings()]


def fold_repeat(connection: sa.Connection, job: str, idle_summary: str) -> None:
    """Count an idle attempt into the like one before it, so that polling adds no rows."""
    match latest_attempts(connection, job, 2):
        case [last, before] if last.summary == before.summary == idle_summary:
            if last.problems == before.problems:
                change = job_attempts.update().where(job_attempts.c.id == last.id)
                connection.execute(change.values(repeats=last.repeats + before.repeats))
                connection.execute(job_attempts.delete().where(job_attempts.c.id == before.id))


def has_arrived(connection: sa.Connection, kind: Kind, dataset: str, period: str) -> bool:
    """Whether anything is stored of a period that a job awaits, or of a later one."""
    stored = sa.exists().where(
        observations.c.kind == kind.value,
        observations.c.dataset == dataset,
        observations.c.period >= period,
    )
    return bool(connection.scalar(sa.select(stored)))
