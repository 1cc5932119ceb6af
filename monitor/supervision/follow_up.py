"""What a briefing follows up: the banks of the last edition, and the reviews that press."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import NamedTuple, Self

from monitor.analyses import registry
from monitor.charts.figure import Results
from monitor.charts.vulnerability import briefing_watch_list
from monitor.overview.headlines import readings
from monitor.overview.worry import Worry
from monitor.store.editions import Edition, list_editions
from monitor.store.published import Published
from monitor.store.runs import get_run
from monitor.supervision.directory import (
    FAILED,
    HELD,
    MERGED,
    OPEN,
    STOPPED,
    Directory,
    banking_systems,
    clear_moves,
    directory_of,
)
from monitor.supervision.reviews import Review, reviews_at

WORSENED, NO_NEWS, LITTLE_CHANGED = "worsened", "no newer filing", "little changed"
IMPROVED, RECOVERED = "improved", "recovered"
OUTCOMES = (FAILED, WORSENED, HELD, STOPPED, NO_NEWS, LITTLE_CHANGED, IMPROVED, RECOVERED, MERGED)


class Outcome(NamedTuple):
    """What has become of a bank that the committee was told about."""

    bank: str
    name: str
    outcome: str
    detail: str
    review: Review | None


class ReportBack(NamedTuple):
    """The banks of one system that the last edition told of."""

    dataset: str
    edition: int
    day: date
    counts: Mapping[str, int]  # by outcome, the gravest first
    banks: Sequence[Outcome]


@dataclass(frozen=True)
class FollowUp:
    reports: Sequence[ReportBack] = ()
    reviews: Sequence[Review] = ()  # those that are escalated or overdue
    escalated: int = 0
    overdue: int = 0

    def masked(self) -> Self:
        """The counts, and the failures, which are public."""
        reports = [
            report._replace(
                banks=[b._replace(review=None) for b in report.banks if b.outcome == FAILED]
            )
            for report in self.reports
        ]
        return replace(self, reports=reports, reviews=())


def follow_up(published: Published, moment: datetime) -> FollowUp:
    """All that a briefing of some runs follows up, as things stood at its moment."""
    directories = {name: directory_of(run) for name, run in banking_systems(published).items()}
    reviews = reviews_at(published.database, directories, moment, moment.date())
    with published.database.reading() as connection:
        issued = [e for e in list_editions(connection) if e.approved_at and e.as_of <= moment]
        last = max(issued, key=lambda edition: (edition.as_of, edition.id), default=None)
        runs = [get_run(connection, run) for run in last.runs] if last else []
    systems = banking_systems(Published(published.database, runs))
    reports = [
        _report_back(last, results, directories[dataset], reviews)
        for dataset, results in systems.items()
        if last and dataset in directories
    ]
    pressing = sorted(filter(_is_pressing, reviews), key=lambda r: r.latest.status != "escalated")
    return FollowUp(
        reports=[report for report in reports if report.banks],
        reviews=pressing,
        escalated=sum(review.latest.status == "escalated" for review in pressing),
        overdue=sum(review.is_overdue for review in pressing),
    )


def _is_pressing(review: Review) -> bool:
    return review.is_overdue or review.latest.status == "escalated"


def _report_back(
    edition: Edition, results: Results, now: Directory, reviews: Sequence[Review]
) -> ReportBack:
    then = directory_of(results)
    still_open = then.banks.index[then.banks["fate"] == OPEN]
    by_bank = {review.bank: review for review in reviews if review.dataset == now.dataset}
    banks = []
    for told in still_open[still_open.isin([*_told_about(edition, results, then)])]:
        bank = now.present_id(told)
        name = now.banks["name"].get(bank, then.row(told)["name"])
        banks.append(Outcome(bank, name, *_outcome(told, then, now), by_bank.get(bank)))
    banks.sort(key=lambda bank: OUTCOMES.index(bank.outcome))
    counts = dict(Counter(bank.outcome for bank in banks))
    return ReportBack(now.dataset, edition.id, edition.as_of.date(), counts, banks)


def _told_about(edition: Edition, results: Results, then: Directory) -> Iterator[str]:
    """The banks of an edition's watch list and reviews, and those behind its raised worries."""
    database, moment = results.database, edition.as_of
    yield from briefing_watch_list(results)["bank"]
    for review in reviews_at(database, {then.dataset: then}, moment, moment.date()):
        if review.dataset == then.dataset and _is_pressing(review):
            yield review.bank
    of_banks = {name for name, known in registry.indicators().items() if known.subject == "<bank>"}
    for reading in readings(Published(database, [results.run])):
        if (reading.worry or 0) >= Worry.RAISED:
            yield from (part.part for part in reading.behind if part.indicator in of_banks)


def _outcome(told: str, then: Directory, now: Directory) -> tuple[str, str]:
    """One of the `OUTCOMES`, and its evidence. A fall in rank alone is no recovery."""
    if (bank := now.present_id(told)) not in now.banks.index:
        return STOPPED, "Its filings are no longer in force"
    if (row := now.row(bank))["fate"] != OPEN:
        return row["fate"], row["fate_in_words"]
    before, after = then.figures(told), now.figures(bank)
    if worse := "; ".join(clear_moves(before, after, worse=True)):
        return WORSENED, worse
    if now.period <= then.period:
        return NO_NEWS, ""
    if not (better := "; ".join(clear_moves(before, after, worse=False))):
        return LITTLE_CHANGED, ""
    has_left_the_list = before["listed"] and not after["listed"]
    return RECOVERED if has_left_the_list and before.keys() <= after.keys() else IMPROVED, better
