"""Drafting, approving and sending editions of the briefing.

A draft's files are made when it is saved. Approval changes one line in them, the one that says
who approved, so what is sent is what the approver read, whatever has been loaded since.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sa

from monitor.alerts.mail import Attachment, letter, one_line
from monitor.alerts.notices import distinct
from monitor.analyses import registry
from monitor.briefing.contents import Baseline, gather
from monitor.briefing.document import FORMATS, as_files, mask, stamp_files
from monitor.briefing.outline import SECTIONS, TITLE
from monitor.core import periods
from monitor.core.users import Action, User
from monitor.core.words import long_date
from monitor.engine.planning import behind
from monitor.errors import MonitorError
from monitor.settings import Settings
from monitor.store import editions, loads, outbox
from monitor.store.actions import record_action
from monitor.store.database import Database
from monitor.store.editions import Edition
from monitor.store.jobs import open_failures
from monitor.store.published import Published
from monitor.store.runs import get_run, in_force

SCHEDULE = "the schedule"  # the author and approver of an edition that nobody has touched
_SCHEDULER = User(SCHEDULE, "scheduler")


@dataclass(frozen=True, kw_only=True)
class DraftChoices:
    """What its author decides of an edition."""

    commentary: str = ""
    sections: Sequence[str] = tuple(SECTIONS)
    is_masked: bool
    with_comments: bool = False
    as_of: datetime | None = None  # by default, the moment of saving

    @classmethod
    def by_default(cls, settings: Settings) -> "DraftChoices":
        return cls(is_masked=bool(settings.briefing_to) and settings.briefing_masks_names)

    @classmethod
    def of(cls, edition: Edition) -> "DraftChoices":
        """To save a draft again. One of the present is brought up to date."""
        return cls(
            commentary=edition.commentary,
            sections=edition.sections,
            is_masked=edition.is_masked,
            with_comments=edition.with_comments,
            as_of=edition.as_of if edition.as_of < edition.drafted_at else None,
        )


def draft(
    database: Database,
    settings: Settings,
    choices: DraftChoices,
    author: User,
    now: datetime,
    *,
    replacing: Edition | None = None,
    quarter: str | None = None,
    once: bool = False,
) -> Edition:
    """Make a draft's files and store them. It explains the changes since the last edition.

    Args:
        database: Where the results are, and where the draft goes.
        settings: As for `gather`.
        choices: What it is to hold.
        author: Who saves it.
        now: The moment of saving.
        replacing: The draft whose place it takes, as its author last saw it. It may have been
            discarded.
        quarter: The one for which the schedule makes it.
        once: If its author has just such a draft already, as after a double click, return that.
    """
    author.check(Action.DRAFT)
    if unknown := [name for name in choices.sections if name not in SECTIONS]:
        raise MonitorError(f"There is no section “{unknown[0]}”. They are {', '.join(SECTIONS)}.")
    moment = min(choices.as_of or now, now)
    with database.reading() as connection:
        issued_before = _count_issued(connection)
        awaited = _awaiting_refresh(connection, settings, now)
    baseline = _last_edition(database, moment)
    briefing = gather(database, settings, moment, baseline, with_comments=choices.with_comments)
    warnings: list[str] = []
    if choices.is_masked:
        briefing, warnings = mask(briefing, choices.commentary)
    files = as_files(briefing, FORMATS, choices.commentary, choices.sections)
    quarter = replacing.quarter if replacing else quarter
    title = f"{TITLE}, {quarter or long_date(briefing.day)}"
    with database.writing() as connection:
        edition = Edition(
            id=replacing.id if replacing else editions.next_edition_id(connection),
            state="draft",
            title=f"{title} (simulated)" if briefing.is_simulated else title,
            author=one_line(author.name),
            drafted_at=now,
            as_of=moment,
            runs=[run.id for run in briefing.published.runs.values()],
            commentary=choices.commentary,
            sections=[name for name in SECTIONS if name in choices.sections],
            is_masked=choices.is_masked,
            with_comments=choices.with_comments,
            recipients=recipients_of(settings),
            messages=[str(message) for message in briefing.messages],
            warnings=warnings,
            sha256={},
            quarter=quarter,
            issued_before=issued_before,
            awaited=awaited,
        )
        for other in editions.list_editions(connection) if once else ():
            is_new = replacing is None or (other.id == replacing.id and other != replacing)
            if is_new and _contents(other) == _contents(edition):
                return other
        if replacing:
            _check_unchanged(connection, replacing)
        record_action(connection, author, Action.DRAFT, f"edition {edition.id}", now)
        words = f"Edition {edition.id} · Draft by {edition.author}, not approved"
        return editions.save_edition(connection, edition, stamp_files(files, words))


def recipients_of(settings: Settings) -> list[str]:
    """Who gets an edition that is approved now."""
    return list(distinct(settings.briefing_to))


def objections(
    connection: sa.Connection, settings: Settings, edition: Edition, now: datetime
) -> list[str]:
    """Why a draft cannot be approved as it was saved, in a sentence each."""
    if edition.issued_before is None:
        return ["It was saved by an earlier version of the monitor."]
    reasons = []
    if _rests_on_retracted(connection, settings, edition, now):
        reasons.append("Data that it was made from has been retracted.")
    if awaited := _awaiting_refresh(connection, settings, now):
        reasons.append(f"New data or settings await a refresh: {', '.join(awaited)}.")
    elif edition.awaited:
        reasons.append(f"It was saved before the refresh of {', '.join(edition.awaited)}.")
    if _count_issued(connection) != edition.issued_before:
        reasons.append("Another edition was issued since, so it compares with the wrong one.")
    added = [name for name in recipients_of(settings) if name not in edition.recipients]
    if added and settings.briefing_masks_names and not edition.is_masked:
        reasons.append(f"It names banks, and was not saved for {', '.join(added)}: mask it.")
    return reasons


def approve(
    database: Database,
    settings: Settings,
    seen: Edition,
    approver: User,
    now: datetime,
    *,
    despite_names: bool = False,
) -> Edition:
    """Freeze a draft, and in the same transaction put it in the outbox for each recipient.

    Args:
        database: Where the draft is.
        settings: Those whose recipients the approver was shown.
        seen: The draft as the approver read it.
        approver: Who approves.
        now: When.
        despite_names: Go on though the draft is masked and what people wrote in it names a bank.
    """
    recipients = recipients_of(settings)
    subject = f"edition {seen.id}, for {', '.join(recipients) or 'no recipients'}"
    subject += ", despite the names in its commentary" if seen.warnings else ""
    with database.writing() as connection:
        record_action(connection, approver, Action.APPROVE, subject, now, author=seen.author)
        _check_unchanged(connection, seen)
        if seen.state == "draft" and (reasons := objections(connection, settings, seen, now)):
            raise MonitorError(
                f"Edition {seen.id} was not approved. {' '.join(reasons)} To renew it, run "
                f"`monitor refresh` and then `monitor editions draft --revise {seen.id}`, or save "
                "it again on the page. To move one of a past day to today, give --as-of."
            )
        if seen.warnings and not despite_names:
            raise MonitorError(
                f"Edition {seen.id} was not approved. {' '.join(seen.warnings)} Reword it and "
                "save it again, or approve it with --despite-names."
            )
        files = {name: editions.edition_file(connection, seen, name) for name in FORMATS}
        edition = replace(
            seen,
            state="approved",
            approver=one_line(approver.name),
            approved_at=now,
            recipients=recipients,
        )
        files = stamp_files(files, stamp_of(edition))
        edition = editions.save_edition(connection, edition, files)
        attachments = [
            Attachment(f"briefing-{edition.id}.{name}", media_type, files[name])
            for name, media_type in FORMATS.items()
        ]
        content = letter(_cover_note(edition), attachments=attachments)
        _queue(connection, edition.recipients, _subject(edition), content, now)
    return edition


def discard(database: Database, seen: Edition, user: User, now: datetime) -> None:
    """Set a draft aside. Its number and its commentary stay, so it can be saved again."""
    with database.writing() as connection:
        record_action(connection, user, Action.DISCARD, f"edition {seen.id}", now)
        _check_unchanged(connection, seen)
        editions.save_edition(connection, replace(seen, state="discarded"), {})


def issue_scheduled(
    database: Database, settings: Settings, now: datetime, quarter: str | None = None
) -> str:
    """Make a quarter's edition, once, and approve it unless it has to wait for a person.

    One that is made late names the `quarter` in which it was due, and so leaves the next its turn.

    Returns:
        What was done, in a sentence; empty if there was nothing to do.
    """
    quarter = quarter or periods.containing(now.date(), 3)
    with database.reading() as connection:
        made = next((e for e in editions.list_editions(connection) if e.quarter == quarter), None)
        # Before there were editions, the outbox alone knew of a quarter's briefing.
        if not settings.briefing_to or outbox.was_queued(connection, f"briefing-{quarter}"):
            return ""
    if made and (made.state, made.author) != ("draft", SCHEDULE):
        return ""
    with database.reading() as connection:
        edition = made if made and not objections(connection, settings, made, now) else None
    if edition is None:
        choices = DraftChoices.by_default(settings)
        edition = draft(
            database, settings, choices, _SCHEDULER, now, replacing=made, quarter=quarter
        )
    if not settings.briefing_needs_approval:
        approve(database, settings, edition, _SCHEDULER, now)
        return f"Put edition {edition.id} of the briefing in the outbox."
    link = f"{settings.page_url}/editions?edition={edition.id}"
    request = letter(f"Edition {edition.id} waits for approval. Read and approve it at\n{link}")
    with database.writing() as connection:
        if outbox.was_queued(connection, key := f"approval-{quarter}"):
            return ""
        title = f"To approve: {edition.title}"
        approvers = (name for name in settings.roles.approvers if "@" in name and "*" not in name)
        _queue(connection, distinct((*settings.mail_to, *approvers)), title, request, now, key)
    return "" if made else f"Edition {edition.id} of the briefing waits for approval."


def stamp_of(edition: Edition) -> str:
    """Who made an approved edition, and when."""
    assert edition.approved_at
    day = long_date(edition.approved_at.date())
    if edition.approver == SCHEDULE:
        return f"Edition {edition.id} · Issued by the schedule on {day}, unread by any approver"
    return (
        f"Edition {edition.id} · Drafted by {edition.author} · "
        f"Approved by {edition.approver} on {day}"
    )


def deliveries_of(database: Database, edition: Edition) -> list[str]:
    """What became of an approved edition's mail, in a sentence for each recipient."""
    with database.reading() as connection:
        deliveries = [
            delivery
            for delivery in outbox.all_deliveries(connection)
            if delivery.title == _subject(edition)
        ]
    words = {"delivered": "Sent to", "pending": "In the outbox for", "cancelled": "Not sent to"}
    return [
        f"{words[delivery.status]} {delivery.recipient}. {delivery.problem}".strip()
        for delivery in deliveries
    ]


def is_outdated(database: Database, edition: Edition) -> bool:
    """Whether other results than a draft's now stand for the time that it describes."""
    moment = DraftChoices.of(edition).as_of
    return {run.id for run in Published.as_of(database, moment).runs.values()} != {*edition.runs}


def _count_issued(connection: sa.Connection) -> int:
    return sum(edition.state == "approved" for edition in editions.list_editions(connection))


def _awaiting_refresh(connection: sa.Connection, settings: Settings, now: datetime) -> list[str]:
    """The datasets that are behind, but for those that failed: the briefing tells of those."""
    failing = {failure.place for failure in open_failures(connection)}
    return [dataset for dataset in behind(connection, settings, now) if dataset not in failing]


def _rests_on_retracted(
    connection: sa.Connection, settings: Settings, edition: Edition, now: datetime
) -> bool:
    """Whether a load was retracted since the draft was saved, or since a run that this outdates."""
    for load in loads.list_loads(connection):
        moments = (file.retracted_at for file in load.files if file.retracted_at)
        if any(load.loaded_at <= edition.drafted_at < moment for moment in moments):
            return True
    waiting, standing = set(behind(connection, settings, now)), in_force(connection).values()
    return any(
        loads.retracted_since(
            connection, registry.analysis(run.analysis).kinds, run.dataset, run.last_load_id
        )
        for run in (get_run(connection, run_id) for run_id in edition.runs)
        if run not in standing or f"{run.analysis} {run.dataset}" in waiting
    )


def _contents(edition: Edition) -> tuple[object, ...]:
    """All that tells a draft from another, but its number and its time."""
    basis = edition.runs, edition.issued_before, edition.awaited, edition.recipients
    return edition.state, edition.author, DraftChoices.of(edition), basis


def _last_edition(database: Database, moment: datetime) -> Baseline | None:
    """The very runs that the committee last saw, though others may since have been back-dated."""
    with database.reading() as connection:
        issued = [
            edition
            for edition in editions.list_editions(connection)
            if edition.state == "approved" and edition.as_of <= moment
        ]
        if not issued:
            return None
        last = max(issued, key=lambda edition: (edition.as_of, edition.id))
        runs = [get_run(connection, run_id) for run_id in last.runs]
    return Baseline(Published(database, runs), last.as_of.date(), last.id)


def _check_unchanged(connection: sa.Connection, seen: Edition) -> None:
    stored = editions.get_draft(connection, seen.id)
    if stored != seen:
        raise MonitorError(
            f"{stored.author} saved edition {seen.id} again after you opened it, so nothing was "
            "changed. Read the new draft first."
        )


def _queue(
    connection: sa.Connection,
    recipients: Sequence[str],
    title: str,
    content: bytes,
    now: datetime,
    key: str | None = None,
) -> None:
    for recipient in recipients:
        message = outbox.Message(
            recipient=recipient, title=title, form="letter", content=content, once_key=key
        )
        outbox.queue(connection, message, now)


def _subject(edition: Edition) -> str:
    return f"Edition {edition.id}: {edition.title}"


def _cover_note(edition: Edition) -> str:
    paragraphs = [
        *map(one_line, edition.messages),
        "The briefing is attached as a web page and a Word file, with a workbook of its numbers.",
        f"{stamp_of(edition)}.",
        "\n".join(f"SHA-256 of the {name} file: {edition.sha256[name]}" for name in FORMATS),
    ]
    return "\n\n".join(paragraphs)
