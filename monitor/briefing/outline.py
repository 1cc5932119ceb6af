"""A briefing's sections, as blocks of text, tables and charts that HTML and Word both lay out."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby, pairwise
from math import floor, log10
from operator import attrgetter
from typing import NamedTuple

from markdown_it import MarkdownIt

from monitor.alerts.groups import alert_groups, alert_line
from monitor.alerts.rules import OVERDUE
from monitor.analyses import registry
from monitor.analyses.contract import Unit
from monitor.briefing.blocks import (
    Block,
    ChartBlock,
    CommentaryBlock,
    HeadingBlock,
    ListBlock,
    MessagesBlock,
    TableBlock,
    TextBlock,
    columns_of,
)
from monitor.briefing.contents import Briefing, Exhibit, NameList
from monitor.briefing.first_pages import (
    banks_to_look_at,
    data_through,
    further_banks,
    state_of_the_system,
    with_state,
)
from monitor.briefing.follow_up import follow_up_blocks
from monitor.charts.figure import draw_chart
from monitor.charts.vulnerability import HOW_TO_COMPARE
from monitor.core.names import name_key
from monitor.core.words import listed, long_date
from monitor.engine.diff import Explanation
from monitor.errors import MonitorError
from monitor.overview import changes
from monitor.overview.board import Board, data_dates
from monitor.overview.worry import Worry

TITLE = "Systemic risk briefing"
CHART_WIDTH = 820
MOST_NOTES = 4
MOST_DECIMALS = 4

# Commentary holds no HTML and fetches no picture. A line break stays one.
MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable("image")


class Section(NamedTuple):
    title: str
    blocks: Callable[[Briefing], Iterator[Block]]
    is_annex: bool = True


def outline(briefing: Briefing, commentary: str, sections: Collection[str]) -> list[Block]:
    """All that stands under the title. A section with nothing to say is left out."""
    comments = split_commentary(commentary)
    if lost := [SECTIONS[name].title for name in comments if name and name not in sections]:
        raise MonitorError(f"The commentary has a part on “{lost[0]}”, a section that is left out.")
    parsed = {name: [CommentaryBlock(MARKDOWN.parse(text))] for name, text in comments.items()}
    blocks: list[Block] = [HeadingBlock("Key messages", level=1), MessagesBlock(briefing.messages)]
    if briefing.entered_later:
        blocks.append(TextBlock(briefing.entered_later, quiet=True))
    if "" in parsed:
        blocks += [HeadingBlock("Commentary", level=1), *parsed[""]]
    annexes = 0
    for name, section in SECTIONS.items():
        if name in sections and (body := [*parsed.get(name, ()), *section.blocks(briefing)]):
            annexes += section.is_annex
            title = f"Annex {annexes}. {section.title}" if section.is_annex else section.title
            blocks += [HeadingBlock(title, level=1, starts_page=annexes == 1), *body]
    return blocks


def split_commentary(markdown: str) -> dict[str, str]:
    """By section, the text under a heading with its name or title; the rest under empty text."""
    names = {
        name_key(heading): name for name in SECTIONS for heading in (name, SECTIONS[name].title)
    }
    lines = markdown.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    tokens, name, start = MARKDOWN.parse(markdown), "", 0
    parts: dict[str, str] = {}

    def close(end: int) -> None:
        if text := "\n".join(lines[start:end]).strip():
            parts[name] = f"{parts.get(name, '')}\n\n{text}".strip()

    for token, words in pairwise(tokens):
        if token.type == "heading_open" and token.map and name_key(words.content) in names:
            close(token.map[0])
            name, start = names[name_key(words.content)], token.map[1]
    close(len(lines))
    return parts


def join_commentary(parts: dict[str, str]) -> str:
    """The reverse of `split_commentary`."""
    return "\n\n".join(
        f"## {SECTIONS[name].title}\n\n{text.strip()}" if name else text.strip()
        for name, text in parts.items()
        if text.strip()
    )


def _readings(briefing: Briefing, *, specialist: bool = False) -> Iterator[Block]:
    board = Board.of(briefing.overview, specialist=specialist)
    rows = [
        (
            row.worry,
            f"{row.reading.headline.title}\n{row.reading.sentence}",
            with_state(f"{row.reading.run.dataset}\n{row.reading.latest.period}", row.state),
            f"{row.reading.level}\n{row.move}".strip(),
        )
        for row in board.rows
    ]
    rows += [
        ("not judged", registry.analysis(data.analysis).title, data.dataset or "", data.state)
        for data in board.unread
    ]
    columns = [("Worry", 1.2), ("Headline", 6), ("Data", 1.8), ("Level and change", 2, True)]
    if rows:
        shades = [row.shade for row in board.rows]
        yield TableBlock(columns_of(columns), rows, shades, board.html(briefing.day))


def _large_banks(briefing: Briefing) -> Iterator[Block]:
    for run, banks in briefing.large_banks:
        columns = [(name, 1, True) for name in banks.columns]
        columns[0] = (banks.columns[0], 3, False)
        yield HeadingBlock(run.dataset, data_through(briefing, run))
        yield TableBlock(columns_of(columns), banks.to_numpy().tolist())
        yield TextBlock(HOW_TO_COMPARE, quiet=True)


def _names(briefing: Briefing) -> Iterator[Block]:
    """Those behind the plain headlines that are recent, or worrying."""
    recent = briefing.overview.recent()
    wanted = [
        named
        for named in briefing.name_lists
        if not named.reading.headline.specialist
        and (named.reading in recent or (named.reading.worry or 0) >= Worry.RAISED)
    ]
    for reading, lists in groupby(wanted, attrgetter("reading")):
        where = f"{reading.run.dataset} · {reading.latest.period}"
        state = briefing.overview.state_of(reading)
        yield HeadingBlock(reading.headline.title, with_state(where, state))
        # Where all banks are large, the list of the large ones is the list of all.
        tables = list(map(_name_table, lists))
        yield from (
            table
            for at, table in enumerate(tables)
            if all(table.rows != other.rows for other in tables[:at])
        )


def _name_table(named: NameList) -> TableBlock:
    declared = registry.indicators()[named.parts[0].indicator]
    unit, noun = declared.shown_as, registry.part_name_of(declared.name).capitalize()
    # Two digits of the smallest.
    smallest = abs(named.parts[-1].value) * (1 if unit is Unit.NUMBER else 100)
    decimals = min(max(0, 1 - floor(log10(smallest))), MOST_DECIMALS)
    caption = declared.meaning.rstrip(".")
    rows = [(part.name, unit.level(part.value, decimals)) for part in named.parts]
    return TableBlock(columns_of([(noun, 1), (caption, 1, True)]), rows)


def _alerts(briefing: Briefing) -> Iterator[Block]:
    episodes = [alert.episode for alert in briefing.alerts]
    remarks = {alert.episode.id: alert.remarks for alert in briefing.alerts}
    groups = alert_groups(episodes, keep=[key for key, said in remarks.items() if said])
    for group in groups:
        yield HeadingBlock(group.first.title, ", ".join(group.marks))
        items = []
        for episode in group.shown:
            line = alert_line(episode)
            comments = [
                f"{said.author} wrote on {long_date(said.made_at.date())}: “{said.words}”"
                for said in remarks[episode.id]
                if said.words
            ]
            items.append("\n".join([f"{episode.dataset}: {line}".removeprefix(": "), *comments]))
        yield ListBlock([*items, f"The workbook has {group.more} more."] if group.more else items)
        if group.first.record:
            yield TextBlock(group.first.record, quiet=True)
    if any(episode.indicator == OVERDUE for episode in episodes):
        none = "" if groups else "No other alert is open."
        yield TextBlock(
            f"Alerts about overdue data are not listed here. {none}".strip(), quiet=True
        )
    elif not groups:
        yield TextBlock("No alert is open.")


def _changes(briefing: Briefing) -> Iterator[Block]:
    baseline = briefing.baseline
    since = long_date(baseline.day)
    since = f"edition {baseline.edition}, of {since}" if baseline.edition else since
    compared = [change for change in briefing.explanations if change.before]
    first = [change for change in briefing.explanations if not change.before]
    tables = [
        (f"Since {since}", _change_table(briefing, compared, specialist=False)),
        ("Over the last period", _change_table(briefing, first, specialist=False)),
    ]
    for words, table in tables:
        if table.rows:
            yield from (HeadingBlock(words), table)
    if any(table.rows for _, table in tables):
        yield TextBlock(changes.HOW_TO_READ, quiet=True)
    elif compared:
        yield TextBlock(f"No headline has moved since {since}.")
    if revisions := [line for change in compared for line in _revisions(change)]:
        yield from (HeadingBlock("Revisions and settings"), ListBlock(revisions))
    for words, runs in (
        (f"Unchanged since {since}", briefing.unchanged),
        ("Changed in a way that could not be explained", briefing.unexplained),
    ):
        if runs:
            yield TextBlock(f"{words}: {listed([changes.run_title(run) for run in runs])}.")


def _change_table(
    briefing: Briefing, explanations: Sequence[Explanation], *, specialist: bool
) -> TableBlock:
    shown = briefing.overview.by_importance(specialist=specialist)
    rows = [
        (
            f"{row.reading.headline.title}\n{row.reading.run.dataset}",
            f"{row.levels[0]}\n{row.before.period}",
            f"{row.levels[1]}\n{row.after.period}",
            row.why,
        )
        for row in changes.change_rows(shown, explanations)
    ]
    columns = [("Headline", 3.2), ("Before", 1.7, True), ("Now", 1.7, True), ("Why, and who", 5.4)]
    return TableBlock(columns_of(columns), rows)


def _revisions(explanation: Explanation) -> Iterator[str]:
    assert explanation.before
    place = changes.run_title(explanation.after)
    yield from changes.restated_in_words(explanation)
    for name, *sides in explanation.settings:
        before, after = map(changes.setting_in_words, sides)
        values = f" from {before} to {after}" if before != after else ""
        yield f"{place}: the setting {name} changed{values}."
    if explanation.before.code_version != explanation.after.code_version:
        yield f"{place}: the software changed."


def _charts(briefing: Briefing, *, specialist: bool = False) -> Iterator[Block]:
    for number, exhibit in number_exhibits(briefing.exhibits):
        run, figure, _ = exhibit
        if exhibit.specialist == specialist:
            where = f"{run.dataset} · {data_through(briefing, run)}"
            yield HeadingBlock(f"Chart {number}. {figure.title}", where)
            yield ChartBlock(draw_chart(figure.chart, CHART_WIDTH), figure.how_to_read)


def number_exhibits(exhibits: Sequence[Exhibit]) -> Iterator[tuple[int, Exhibit]]:
    """The exhibits with their numbers, the specialists' last."""
    return enumerate(sorted(exhibits, key=attrgetter("specialist")), start=1)


def _data(briefing: Briefing) -> Iterator[Block]:
    dates = data_dates(briefing.published, briefing.day)
    rows = [
        (f"{title}\n{dataset}", state, through or "", str(due or ""), f"{run}\n{known_at.date()}")
        for title, dataset, state, through, due, run, known_at, _ in dates.rows
    ]
    columns = [("Dataset", 3), ("State", 2), ("Data through", 2), ("More due by", 2)]
    yield TableBlock(columns_of([*columns, ("Run, and its day", 2, True)]), rows)
    if briefing.left_out:
        yield from (HeadingBlock("What is left out"), ListBlock(briefing.left_out))


def _notes(briefing: Briefing) -> Iterator[Block]:
    for run in briefing.published.runs.values():
        if notes := list(briefing.notes.get(run.id, ())):
            rest = len(notes[MOST_NOTES:])
            yield HeadingBlock("Notes on the data", changes.run_title(run))
            yield ListBlock(
                [*notes[:MOST_NOTES], f"The page has {rest:,} more."] if rest else notes
            )


def _specialists(briefing: Briefing) -> Iterator[Block]:
    table = _change_table(briefing, briefing.explanations, specialist=True)
    blocks = list(_readings(briefing, specialist=True))
    if table.rows:
        blocks += [HeadingBlock("How they changed"), table]
    if blocks := [*blocks, *_charts(briefing, specialist=True), *_notes(briefing)]:
        yield TextBlock(
            "These are the research papers' own measures. The key messages do not rest on them. "
            "“monitor reproduce RUN” computes any run again from its recorded inputs.",
            quiet=True,
        )
        yield from blocks


SECTIONS = {
    "state": Section("The state of the system", state_of_the_system, is_annex=False),
    "watch-list": Section("Banks to look at first", banks_to_look_at, is_annex=False),
    "readings": Section("Where things stand", _readings),
    "further-banks": Section("Further banks to look at", further_banks),
    "large-banks": Section("The large banks", _large_banks),
    "follow-up": Section("Reporting back", follow_up_blocks),
    "changes": Section("What changed, and why", _changes),
    "names": Section("Who is behind the figures", _names),
    "alerts": Section("Open alerts", _alerts),
    "charts": Section("Charts", _charts),
    "data": Section("The data", _data),
    "specialists": Section("For specialists", _specialists),
}
