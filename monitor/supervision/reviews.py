"""Reviews of banks: recording a step, where each review stands, and the quarter's queue."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from operator import itemgetter
from typing import Any

import pandas as pd

from monitor.analyses import registry
from monitor.core.names import name_key
from monitor.core.users import Action, User
from monitor.errors import MonitorError
from monitor.store.actions import record_action
from monitor.store.alerts import Episode
from monitor.store.database import Database
from monitor.store.reviews import Step, add_step, list_steps
from monitor.supervision.directory import HELD, OPEN, STOPPED, Directory, clear_moves

STATUSES = ("open", "explained", "escalated", "closed")
UNDER_WAY = ("open", "escalated")
LAPSED, NO_REVIEW = "lapsed", "none"
LONGEST_NOTE, LONGEST_NAME = 10_000, 200
MOST_OFFERED = 10

# Why a bank is in the queue, the most pressing first.
BREACH, OVERDUE, WORSE, NEW, NOT_REVIEWED, GONE = QUEUE = (
    "in breach",
    "overdue",
    "worse since its review",
    "new on the list",
    "not reviewed",
    "absent or gone",
)


@dataclass(frozen=True)
class Review:
    """Where one bank's review stands.

    Attributes:
        dataset: The bank's system.
        bank: Its present id.
        name: Its present name.
        steps: Its history, oldest first.
        worse: How it is clearly worse than at the latest step.
        is_overdue: Whether it is past its due date, and not closed.
        fate: What has become of the bank, in words; empty if it is open.
        buyers: Its buyer, then that one's buyer, and so on.
    """

    dataset: str
    bank: str
    name: str
    steps: Sequence[Step]
    worse: Sequence[str]
    is_overdue: bool
    fate: str
    buyers: Sequence[str]

    @property
    def latest(self) -> Step:
        return self.steps[-1]

    @property
    def state(self) -> str:
        """The latest step's status, unless that is an explanation which no longer holds."""
        return LAPSED if self.latest.status == "explained" and self.worse else self.latest.status

    def as_record(self, step: Step) -> dict[str, Any]:
        """One of its steps for programs. The latest also says how things stand now."""
        record = {"dataset": step.dataset, "bank": self.bank, "name": self.name}
        shown = ("status", "owner", "due", "note", "author", "made_at", "period")
        record |= {field: getattr(step, field) for field in shown}
        now = {"lapsed": self.state == LAPSED, "overdue": self.is_overdue}
        since = {"worse": "; ".join(self.worse), "fate": self.fate}
        return record | now | since if step is self.latest else record


def reviews_at(
    database: Database, directories: Mapping[str, Directory], as_of: datetime | None, today: date
) -> list[Review]:
    """Every review as it stood at a moment, or stands now.

    Args:
        database: Where the steps are.
        directories: By dataset, that of the last period known then. The reviews of any other
            dataset are given as they were recorded.
        as_of: Later steps are left out.
        today: The day by which a review is overdue.
    """
    histories: dict[tuple[str, str], list[Step]] = defaultdict(list)
    with database.reading() as connection:
        for step in list_steps(connection, as_of):
            directory = directories.get(step.dataset)
            bank = directory.present_id(step.bank) if directory else step.bank
            histories[step.dataset, bank].append(step)
    reviews = []
    for (dataset, bank), steps in sorted(histories.items()):
        latest, directory = steps[-1], directories.get(dataset)
        name, fate, worse = latest.name, "Not in the filings that are in force", []
        if directory and bank in directory.banks.index:
            name, fate = itemgetter("name", "fate_in_words")(directory.row(bank))
            worse = list(clear_moves(latest.figures, directory.figures(bank), worse=True))
        is_overdue = latest.status != "closed" and latest.due is not None and latest.due < today
        buyers = directory.buyers(bank) if directory else []
        reviews.append(Review(dataset, bank, name, steps, worse, is_overdue, fate, buyers))
    return reviews


def reviews_about(reviews: Sequence[Review], dataset: str, bank: str) -> list[Review]:
    """A bank's own review, and then those of the banks that have become part of it."""
    about = [r for r in reviews if r.dataset == dataset and bank in (r.bank, *r.buyers)]
    return sorted(about, key=lambda review: review.bank != bank)


def banks_named_by(episode: Episode) -> list[str]:
    """The ids of the banks that an alert is about, or that are behind it."""
    indicators = registry.indicators()
    parts = [(episode.indicator, episode.subject), *(part[:2] for part in episode.behind)]
    return [
        bank for name, bank in parts if name in indicators and "<bank>" in indicators[name].subject
    ]


def with_reviews(directory: Directory, reviews: Sequence[Review]) -> pd.DataFrame:
    """A directory's banks with their `review`, `owner`, `due` and `note`.

    A buyer with no review under way shows that of a bank which it bought, but never inherits an
    explanation. A listed bank that is explained comes after the others, unless it is in breach.
    """
    by_bank = {r.bank: r for r in reviews if r.dataset == directory.dataset}
    rows = {
        bank: (r.state, r.latest.owner, r.latest.due, r.latest.note) for bank, r in by_bank.items()
    }
    for bought in (review for review in by_bank.values() if review.state in UNDER_WAY):
        for buyer in bought.buyers:
            if buyer not in rows or rows[buyer][0] not in UNDER_WAY:
                note = f"Of {bought.name}, which it bought: {bought.latest.note}"
                rows[buyer] = (*rows[bought.bank][:3], note)
    steps = pd.DataFrame([*rows.values()], [*rows], ["review", "owner", "due", "note"], object)
    banks = directory.banks.join(steps).fillna({"review": NO_REVIEW, "owner": "", "note": ""})
    is_pressing = banks["breach"] | (banks["review"] != "explained")
    order = (2 * ~banks["listed"] + (banks["listed"] & ~is_pressing)).argsort(kind="stable")
    return banks.iloc[order]


def queue_of(directory: Directory, reviews: Sequence[Review]) -> pd.DataFrame:
    """The banks of `with_reviews` that await someone, with the first reason of `QUEUE` and `why`.

    Args:
        directory: That of the last period.
        reviews: From `reviews_at`.
    """
    by_bank = {r.bank: r for r in reviews if r.dataset == directory.dataset}
    banks = with_reviews(directory, reviews)
    is_missed = banks["was_listed"] & banks["fate"].isin([HELD, STOPPED])
    banks = banks[banks["listed"] | is_missed | banks.index.isin(by_bank)]
    reasons, details = [], []
    for bank, row in banks.to_dict("index").items():
        review = by_bank.get(str(bank))
        reasons.append(_reason_to_queue(row, review, directory.period))
        worse = "; ".join(review.worse) if review else ""
        details.append(row["fate_in_words"] or worse or row["reasons"])
    banks = banks.assign(queue=pd.Categorical(reasons, QUEUE), why=details).dropna(subset="queue")
    return banks.sort_values("queue", kind="stable").astype({"queue": "str"})


def _reason_to_queue(bank: Mapping[Any, Any], review: Review | None, period: str) -> str | None:
    is_open = bank["fate"] == OPEN
    if review is None and not is_open:
        return GONE
    if review is None:
        return BREACH if bank["breach"] else NOT_REVIEWED if bank["was_listed"] else NEW
    step = review.latest
    # Only a review that is under way, and that knew of the breach, has it in hand.
    if is_open and bank["breach"] and not (step.status in UNDER_WAY and step.figures.get("breach")):
        return BREACH
    if review.is_overdue:
        return OVERDUE
    if not is_open:
        return None if step.status == "closed" else GONE
    if review.worse:
        return WORSE
    is_back = step.status == "closed" and step.period != period and not bank["was_listed"]
    return NEW if bank["listed"] and (is_back or not step.figures.get("listed")) else None


def find_bank(
    directories: Sequence[Directory], reviews: Sequence[Review], asked: str
) -> tuple[str, str]:
    """The dataset and id of the one bank that has an id, or else a present or former name.

    A bank that has left the filings is still found by its review, so that this can be closed.
    """
    key = name_key(asked)
    by_id = {(review.dataset, asked): "" for review in reviews if review.bank == asked}
    by_name: dict[tuple[str, str], str] = {}
    for dataset, _, banks in directories:
        described = banks[["name", "other_names", "place", "last_filing"]].itertuples()
        for bank, name, others, place, last in described:
            if key in map(name_key, filter(None, (bank, name, *others.split("\n")))):
                details = ", ".join(filter(None, (name, place, f"last filed {last}")))
                (by_id if bank == asked else by_name)[dataset, bank] = f" ({details})"
    matches = by_id or by_name
    if not matches:
        raise MonitorError(f"No bank has the id or name {asked!r}. Try `monitor banks --name`.")
    if len(matches) > 1:
        offered = [f"{bank} in {dataset}{words}" for (dataset, bank), words in matches.items()]
        raise MonitorError(
            f"{len(matches)} banks answer to {asked!r}. Give the id of one, with --dataset if need "
            f"be: {'; '.join(offered[:MOST_OFFERED])}{'; …' if offered[MOST_OFFERED:] else '.'}"
        )
    return next(iter(matches))


def record_step(
    database: Database,
    directories: Mapping[str, Directory],
    dataset: str,
    bank: str,
    user: User,
    now: datetime,
    *,
    status: str,
    note: str,
    owner: str | None,
    due: date | None,
) -> Step:
    """Add a step to a bank's review, with the figures of its last filing.

    Args:
        database: Where the step goes.
        directories: By dataset, that of the last period.
        dataset: The bank's system.
        bank: Its id.
        user: Who records it, which takes an analyst.
        now: When.
        status: One of `STATUSES`.
        note: What was found or done.
        owner: By default, that of the step before.
        due: By default, that of the step before if the review stays under way.
    """
    if not note.strip():
        raise MonitorError("The note is empty. Say what was found or done.")
    if len(note) > LONGEST_NOTE or max(len(owner or ""), len(user.name)) > LONGEST_NAME:
        raise MonitorError(
            f"A note holds at most {LONGEST_NOTE:,} characters, and a name {LONGEST_NAME}."
        )
    reviews = reviews_at(database, directories, None, now.date())
    before = next((r.latest for r in reviews if (r.dataset, r.bank) == (dataset, bank)), None)
    name, period, figures = (before.name, before.period, before.figures) if before else ("", "", {})
    if (directory := directories.get(dataset)) and bank in directory.banks.index:
        name, period = itemgetter("name", "last_filing")(directory.row(bank))
        figures = directory.figures(bank) or figures
    if before and owner is None:
        owner = before.owner
    if before and due is None and {status, before.status} <= {*UNDER_WAY}:
        due = before.due
    step = Step(
        dataset=dataset,
        bank=bank,
        name=name,
        status=status,
        owner=" ".join((owner or "").split()),
        due=due,
        note=note.strip(),
        author=user.name,
        made_at=now,
        period=period,
        figures=figures,
    )
    with database.writing() as connection:
        record_action(connection, user, Action.REVIEW, f"bank {bank} of {dataset}: {status}", now)
        add_step(connection, step)
    return step
