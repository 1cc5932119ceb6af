"""The briefing's section on the last edition's banks, and on escalated or overdue reviews."""

from collections.abc import Iterator

from monitor.briefing.blocks import Block, HeadingBlock, TableBlock, TextBlock, columns_of
from monitor.briefing.contents import Briefing
from monitor.core.exporting import ExportTable
from monitor.core.words import capitalised, counted, listed, long_date
from monitor.supervision.directory import FAILED, HELD
from monitor.supervision.follow_up import LITTLE_CHANGED, NO_NEWS, FollowUp, ReportBack
from monitor.supervision.reviews import Review

_VERBS = {
    HELD: "had a filing held as a possible slip",
    NO_NEWS: "had no newer filing",
    LITTLE_CHANGED: "changed little",
}


def summary(follow_up: FollowUp) -> Iterator[str]:
    """A sentence for each report back, and one for the reviews. They name only failures."""
    for report in follow_up.reports:
        yield _in_a_sentence(report)
    if follow_up.escalated or follow_up.overdue:
        yield (
            f"Of the reviews of banks, {follow_up.escalated or 'none'} "
            f"{'are' if follow_up.escalated > 1 else 'is'} escalated and "
            f"{follow_up.overdue or 'none'} {'are' if follow_up.overdue > 1 else 'is'} overdue."
        )


def follow_up_blocks(briefing: Briefing) -> Iterator[Block]:
    follow_up = briefing.follow_up
    yield from map(TextBlock, summary(follow_up))
    if briefing.is_masked:
        return
    for report in follow_up.reports:
        rows = [
            (
                f"{bank.name}\nid {bank.bank}",
                capitalised(bank.detail)
                if bank.detail.lower().startswith(bank.outcome)
                else f"{capitalised(bank.outcome)}\n{capitalised(bank.detail)}".strip(),
                f"{_state(bank.review)}\n{bank.review.latest.note}" if bank.review else "None",
            )
            for bank in report.banks
        ]
        yield HeadingBlock(f"The banks of edition {report.edition}", report.dataset)
        yield TableBlock(columns_of([("Bank", 3), ("Since then", 5), ("Review", 4)]), rows)
    if follow_up.reviews:
        yield HeadingBlock("Reviews that are escalated or overdue")
        columns = columns_of([("Bank", 3), ("Review", 3), ("Note", 6)])
        yield TableBlock(columns, [*map(_review_row, follow_up.reviews)])


def follow_up_sheets(follow_up: FollowUp) -> dict[str, ExportTable]:
    """The same rows for the workbook."""
    told = [(r.dataset, r.edition, *bank[:4]) for r in follow_up.reports for bank in r.banks]
    records = [review.as_record(review.latest) for review in follow_up.reviews]
    columns = ("dataset", "edition", "bank", "name", "outcome", "detail")
    sheets = {"Report back": ExportTable(columns, told)} if told else {}
    if records:
        sheets["Reviews"] = ExportTable([*records[0]], [[*row.values()] for row in records])
    return sheets


def _in_a_sentence(report: ReportBack) -> str:
    parts = [f"{count:,} {_VERBS.get(name, name)}" for name, count in report.counts.items()]
    failed = [bank.name for bank in report.banks if bank.outcome == FAILED]
    return (
        f"Edition {report.edition}, of {long_date(report.day)}, told of "
        f"{counted(sum(report.counts.values()), 'bank')} in {report.dataset}. Since then "
        f"{listed(parts)}.{f' Failed: {listed(failed)}.' if failed else ''}"
    )


def _state(review: Review) -> str:
    return capitalised(review.state) + ", overdue" * review.is_overdue


def _review_row(review: Review) -> tuple[str, str, str]:
    step = review.latest
    handling = ", ".join(filter(None, (step.owner, f"due {step.due}" if step.due else "")))
    since = review.fate or (f"Worse since: {'; '.join(review.worse)}" if review.worse else "")
    signed = f"{step.author}, {step.made_at:%Y-%m-%d}. {since}".strip()
    return (
        f"{review.name}\nid {review.bank} in {review.dataset}",
        f"{_state(review)}\n{handling}".strip(),
        f"{' '.join(step.note.split())}\n{signed}",
    )
