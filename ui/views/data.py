"""What was loaded, computed and attempted, and when."""

from datetime import datetime

import pandas as pd
import streamlit as st

from monitor import page
from monitor.briefing.contents import data_dates
from monitor.core.exporting import as_csv
from monitor.overview.markup import render
from monitor.store.jobs import Attempt, last_finished, recent_attempts
from monitor.store.loads import Load, list_loads
from monitor.store.runs import list_runs

MOST_ATTEMPTS = 500


def stood(moment: datetime) -> bool:
    return moment <= (page.as_of() or moment)


def show_freshness() -> None:
    published = page.published()
    dates = data_dates(published, page.today())
    meaning = "A dataset is overdue once its next period should have been published."
    page.caption("Each dataset's state", meaning, lambda: as_csv(dates))
    notes = {run.id: run.notes for run in published.runs.values()}
    st.html(render("overview/dates.html", dates=dates, notes=notes))
    if not published.runs:
        page.stop_empty()


def show_loads() -> None:
    with page.database().reading() as connection:
        loads = [each for each in reversed(list_loads(connection)) if stood(each.known_at)]
    rows = [
        {
            "load": each.id,
            "kind": each.kind,
            "dataset": each.dataset,
            "known at": each.known_at,
            "loaded at": each.loaded_at,
            "added": each.added,
            "revised": each.revised,
            "withdrawn": each.withdrawn,
            "files": len(each.paths),
            "notes": len(each.notes),
        }
        for each in loads
    ]
    page.show_table(
        pd.DataFrame(rows),
        title="Loads, newest first",
        how_to_read="Observations that each load added, revised or withdrew. Times are in UTC.",
        formats=dict.fromkeys(("added", "revised", "withdrawn"), "localized"),
        if_empty="Nothing has been loaded.",
    )
    if loads:
        show_one_load({each.id: each for each in loads})


def show_one_load(loads: dict[int, Load]) -> None:
    names = {key: f"{key} · {each.kind} {each.dataset}" for key, each in loads.items()}
    key = page.choose(
        "Files and notes of load", list(loads), key="load", names=names.__getitem__, width=320
    )
    st.html(render("page/load.html", load=loads[key]))


def show_runs() -> None:
    with page.database().reading() as connection:
        runs = [each for each in reversed(list_runs(connection)) if stood(each.known_at)]
    in_force = {run.id for run in page.published().runs.values()}
    rows = [
        {
            "run": run.id,
            "shown": run.id in in_force,
            "analysis": run.analysis,
            "dataset": run.dataset,
            "purpose": run.purpose,
            "data through": run.data_through,
            "known at": run.known_at,
            "computed at": run.computed_at,
            "code": run.code_version,
        }
        for run in runs
    ]
    page.show_table(
        pd.DataFrame(rows),
        title="Runs, newest first",
        how_to_read="A run is one analysis of one dataset, and never changes. "
        "“monitor reproduce RUN” computes it again and compares. Times are in UTC.",
        if_empty="Nothing has been computed.",
    )


def result(attempt: Attempt) -> str:
    if attempt.finished_at is None:
        return "running, or stopped"
    return "failed" if attempt.problems else "done"


def show_jobs() -> None:
    with page.database().reading() as connection:
        latest, attempts = last_finished(connection), recent_attempts(connection, MOST_ATTEMPTS)
    for attempt in latest:
        for problem in attempt.problems if stood(attempt.started_at) else ():
            page.note(f"The last “{attempt.job}” job failed: {problem}", "warning")
    rows = [
        {
            "job": each.job,
            "started at": each.started_at,
            "finished at": each.finished_at,
            "result": result(each),
            "what happened": " ".join([*each.problems, each.summary]),
        }
        for each in attempts
        if stood(each.started_at)
    ]
    page.show_table(
        pd.DataFrame(rows),
        title="Attempts at jobs, newest first",
        how_to_read=f"Of the last {MOST_ATTEMPTS}. Times are in UTC.",
        if_empty="No job had run.",
    )


page.title("Data and jobs", "What was loaded, computed and attempted, and when.")
page.sections(
    {"Freshness": show_freshness, "Loads": show_loads, "Runs": show_runs, "Jobs": show_jobs}
)
