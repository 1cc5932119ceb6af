"""Each rule's record in the last backtest."""

import pandas as pd
import streamlit as st

from monitor import page
from monitor.alerts.rules import Rulebook, rulebook
from monitor.backtest import records
from monitor.backtest.records import RuleRecord
from monitor.charts.alerts import alarms_and_events
from monitor.core.clock import utc_now
from monitor.settings.events import events_of


def show_summary(found: list[RuleRecord]) -> None:
    page.show_table(
        pd.DataFrame(records.by_dataset(found)),
        title="How often the rules fire",
        how_to_read="All of a dataset's rules together. The aim is at most two episodes a year.",
    )


def show_dataset(own: list[RuleRecord], book: Rulebook) -> None:
    longest = max(own, key=lambda record: record.score.years)
    page.text(
        f"Backtest of {longest.computed_at:%Y-%m-%d} · {longest.days_replayed:,} days replayed · "
        f"{longest.basis}",
        quiet=True,
    )
    if changed := sorted({what for record in own for what in changes_since(record, book)}):
        page.note(
            f"Changed since this backtest: {', '.join(changed)}. Run “monitor backtest” again.",
            "warning",
        )
    for note in longest.notes:
        page.note(note)
    alarms = pd.DataFrame(
        [
            (record.title, alarm.subject, alarm.fired_on, alarm.ended_on, verdict)
            for record in own
            for alarm, verdict in zip(record.alarms, record.score.verdicts, strict=True)
        ],
        columns=["rule", "subject", "fired_on", "ended_on", "verdict"],
    )
    titles, span = [each.title for each in own], (longest.watched_from, longest.watched_until)
    page.show(alarms_and_events(alarms, titles, longest.events, span, longest.warning_days))
    legend = records.LEGEND.format(days=longest.warning_days)
    page.show_table(table(records.by_rule(own), "dataset"), title="The record", how_to_read=legend)


def show_rule(own: list[RuleRecord], book: Rulebook) -> None:
    page.heading("One rule")
    by_name = {record.rule: record for record in own}
    name = page.choose(
        "Rule", list(by_name), key="rule", names=lambda each: by_name[each].title, width=420
    )
    page.text(
        f"{name} watches {book.rules[name].indicator}: {by_name[name].condition}.", quiet=True
    )
    page.show_table(
        table(records.by_event([by_name[name]]), "rule", "dataset"),
        title="Event by event",
        how_to_read="The lead runs from the firing to the event's start, and is negative if late.",
        if_empty="No stress event began while this rule was watching.",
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
        "the rules": book.rules[record.rule].digest != record.rule_digest,
        "the events": events != (record.events, record.warning_days),
    }
    return [what for what, differs in differences.items() if differs]


def table(lines: list[dict[str, str]], *without: str) -> pd.DataFrame:
    return pd.DataFrame(lines).drop(columns=list(without), errors="ignore")


book = rulebook(page.settings())
found = records.stored_records(page.database(), book, page.as_of() or utc_now())
datasets = list(dict.fromkeys(f"{record.analysis}: {record.dataset}" for record in found))
with st.container(horizontal=True, vertical_alignment="bottom"):
    page.title("Rules' records", "Would each rule have warned of past stress, and at what cost?")
    chosen = page.choose("Dataset", datasets, key="dataset", width=260) if found else None
if chosen is None:
    if not page.published().runs:
        page.stop_empty()
    page.note("No backtest had been run by this date. Run “monitor backtest” to make one.")
    st.stop()
own = [record for record in found if f"{record.analysis}: {record.dataset}" == chosen]
show_dataset(own, book)
show_rule(own, book)
show_summary(found)
