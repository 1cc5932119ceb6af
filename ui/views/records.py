"""Each rule's record in the last backtest."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from monitor import page
from monitor.alerts.rules import Rulebook, rulebook
from monitor.alerts.track_record import best_record, p_in_words
from monitor.backtest import records
from monitor.backtest.records import RuleRecord
from monitor.charts.alerts import alarms_and_events
from monitor.core.clock import utc_now
from monitor.core.words import capitalised
from monitor.settings.alerts import events_of
from monitor.store.backtests import POOLED


def show_summary(every: list[RuleRecord]) -> None:
    page.show_table(
        pd.DataFrame(records.by_dataset(every)),
        title="How often the rules fire",
        how_to_read=f"All of a dataset's rules together. {records.total(every)}",
    )


def show_dataset(of_dataset: list[RuleRecord], book: Rulebook) -> None:
    longest = max(of_dataset, key=lambda record: record.score.years)
    page.text(
        f"Backtest of {longest.computed_at:%Y-%m-%d} · {longest.days_replayed:,} days replayed · "
        f"{longest.basis}",
        quiet=True,
    )
    if changed := sorted({what for record in of_dataset for what in changes_since(record, book)}):
        page.note(
            f"Changed since this backtest: {', '.join(changed)}. Run “monitor backtest” again.",
            "warning",
        )
    for note in dict.fromkeys(note for record in of_dataset for note in record.notes):
        page.note(note)
    lines = [
        {"rule": record.title, "verdict": ""}
        | records.in_words(record.score)
        | {"scored on": record.scored_on}
        for record in of_dataset
    ]
    page.show_table(pd.DataFrame(lines), title="The record", how_to_read=records.LEGEND)
    for scored_on in dict.fromkeys(record.scored_on for record in of_dataset):
        show_alarms([record for record in of_dataset if record.scored_on == scored_on])


def show_alarms(alike: list[RuleRecord]) -> None:
    """One chart of the rules that are scored on the same events."""
    alarms = pd.DataFrame(
        [
            (record.title, alarm.subject, alarm.fired_on, alarm.ended_on, verdict)
            for record in alike
            for alarm, verdict in zip(record.alarms, record.score.verdicts, strict=True)
        ],
        columns=["rule", "subject", "fired_on", "ended_on", "verdict"],
    )
    span = (
        min(record.watched_from for record in alike),
        max(record.watched_until for record in alike),
    )
    titles, first = [record.title for record in alike], alike[0]
    figure = alarms_and_events(alarms, titles, first.events, span, first.warning_days)
    page.show(replace(figure, title=f"When each rule fired, scored on {first.scored_on}"))


def show_rule(of_dataset: list[RuleRecord], book: Rulebook) -> None:
    page.heading("One rule")
    by_name = {record.rule: record for record in of_dataset}
    titles = {record.rule: record.title for record in of_dataset}
    name = page.choose("Rule", titles, key="rule", width=420)
    page.text(f"{name} reads {book.rules[name].indicator}: {by_name[name].condition}.", quiet=True)
    page.show_table(
        table(records.by_event([by_name[name]]), "rule", "dataset"),
        title="Event by event",
        how_to_read="The lead runs from the firing to the event's start, and is negative if late.",
        if_empty="No event began while this rule had data.",
    )
    page.show_table(
        table(records.by_threshold([by_name[name]]), "rule", "dataset"),
        title="With other thresholds",
        how_to_read="There are few events, so the best line here is mostly luck: "
        "a threshold chosen from it will do worse in future.",
    )


def changes_since(record: RuleRecord, book: Rulebook) -> list[str]:
    settings, run = page.settings(), page.published().runs.get((record.analysis, record.dataset))
    events = events_of(settings.events, record.dataset), settings.warning_days
    differences = {
        "the data": run is not None and run.input_version != record.input_version,
        "the analysis": run is not None and records.method_of(run) != record.method,
        "the rules": book.rules[record.rule].condition_digest != record.rule_digest,
        "the events": not book.rules[record.rule].outcome
        and record.dataset != POOLED
        and events != (record.events, record.warning_days),
        "the scoring": record.summary is None,
    }
    return [what for what, differs in differences.items() if differs]


def table(lines: list[dict[str, str]], *without: str) -> pd.DataFrame:
    return pd.DataFrame(lines).drop(columns=list(without), errors="ignore")


def show_shipped(book: Rulebook) -> None:
    lines = [
        {
            "rule": rule.heading,
            "kind": rule.kind,
            "verdict": record.verdict,
            "hits": f"{record.hits} of {record.events}",
            "by chance": f"{record.by_chance:.1f}",
            "p": p_in_words(record.p_value) if record.events else "",
            "scored on": record.outcome,
            "data": record.data,
        }
        for rule in book.rules.values()
        if (record := best_record(rule))
    ]
    page.show_table(
        pd.DataFrame(lines),
        title="The default rules on public data",
        how_to_read="An alert states this record until your own backtest has as many events.",
    )


def name_of(record: RuleRecord) -> str:
    return f"{record.analysis}: {record.dataset}" if record.dataset else "loaded series"


book = rulebook(page.settings())
stored = records.stored_records(page.database(), book, page.as_of() or utc_now())
datasets = list(dict.fromkeys(map(name_of, stored)))
with st.container(horizontal=True, vertical_alignment="bottom"):
    page.title("Rules' records", "Did each rule come before past stress more often than chance?")
    chosen = page.choose("Dataset", datasets, key="dataset", width=260) if stored else None
if chosen is None:
    if not page.published().runs:
        page.stop_empty()
    page.finding("No backtest had been run by this date. Run “monitor backtest” to make one.")
else:
    of_dataset = [record for record in stored if name_of(record) == chosen]
    page.finding(f"{capitalised(chosen)}. {records.total(of_dataset)}")
    show_dataset(of_dataset, book)
    show_rule(of_dataset, book)
    show_summary(stored)
show_shipped(book)
