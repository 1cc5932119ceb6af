"""What was loaded, computed and attempted, and who did what, and the decisions on them."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from datetime import datetime

import pandas as pd
import streamlit as st
from markupsafe import Markup

from monitor import page
from monitor.core.clock import utc_now
from monitor.core.exporting import as_csv
from monitor.core.jobs import JobReport
from monitor.core.users import Action, Role, User
from monitor.core.words import counted, first_lines
from monitor.errors import MonitorError
from monitor.ingest.decisions import Decisions
from monitor.overview.board import data_dates
from monitor.overview.markup import render
from monitor.store import backup
from monitor.store.actions import list_actions
from monitor.store.database import REFRESH_LOCK
from monitor.store.datasets import list_datasets
from monitor.store.jobs import Attempt, recent_attempts
from monitor.store.loads import Load, held_rows, holds, list_loads, title
from monitor.store.runs import list_runs
from monitor.store.statements import describe_files

MOST_ATTEMPTS = 500
MOST_LINES = 20
OUTCOME = "outcome of the last decision"


def stood(moment: datetime) -> bool:
    return moment <= (page.as_of() or moment)


def show_lines(heading: str, lines: Sequence[str]) -> None:
    if lines:
        items = Markup().join(map(Markup("<li>{}</li>").format, first_lines(lines, MOST_LINES)))
        st.html(Markup('<b>{}</b><ul class="lines">{}</ul>').format(heading, items))


def decide(action: Action, user: User, question: str, act: Callable[[Decisions], None]) -> None:
    """Ask first, then act and draw the view again with what was done."""

    def carry_out() -> None:
        report = JobReport()
        with nullcontext() if action is Action.RETRACT else database.lock(REFRESH_LOCK):
            act(
                Decisions(
                    database=database, settings=settings, report=report, now=utc_now(), user=user
                )
            )
        st.session_state[OUTCOME] = " ".join(report.done)

    page.confirm(action, user, question, carry_out)


def show_troubles() -> str:
    """Whatever waits for someone stands above the tabs. Returns the sentence that counts it."""
    failures = [] if page.as_of() else page.failures()
    with database.reading() as connection:
        held = holds(connection, page.as_of())
    troubles = [counted(len(failures), "failure")] if failures else []
    troubles += [f"{counted(len(held), 'load')} with held rows"] if held else []
    calm = "" if page.as_of() else "No file or job has failed, and no data is held."
    page.finding()
    if outcome := st.session_state.pop(OUTCOME, None):
        page.note(outcome)
    for message in failures:
        page.note(message, "warning")
    for hold in held:
        words = f"{title(hold.kind, hold.dataset)}) holds {counted(hold.rows, 'row')}. "
        address = page.address("data", section="Loads", load=str(hold.load_id))
        line = Markup('<p class="note warning" role="note"><a href="{}">Load {}</a> ({}{}</p>')
        st.html(line.format(address, hold.load_id, words, hold.reasons[0]))
    return f"To be seen to: {' and '.join(troubles)}." if troubles else calm


def show_list(rows: Sequence[object], noun: str, title: str, how_to_read: str) -> None:
    """A tab's table, which the opening sentence counts."""
    page.finding(f"This lists {counted(len(rows), noun)}. {troubles}")
    page.show_table(pd.DataFrame(rows), title=title, how_to_read=how_to_read)


def show_freshness() -> None:
    published = page.published()
    dates = data_dates(published, page.today())
    current = page.frame_of(dates)["state"].eq("current").sum()
    page.finding(f"Results that are current: {current} of {len(dates.rows)}. {troubles}")
    meaning = "A dataset is overdue once its next period should have been published."
    page.caption("Each dataset's state", meaning, lambda: as_csv(dates))
    notes = {run.id: run.notes for run in published.runs.values()}
    st.html(render("overview/dates.html", dates=dates, notes=notes))
    if not published.runs:
        page.stop_empty()


def show_loads() -> None:
    with database.reading() as connection:
        loads = list_loads(connection, moment=page.as_of())[::-1]
    if loads:
        by_id = {load.id: load for load in loads}
        names = {n: f"{n} · {title(x.kind, x.dataset)} · {x.state}" for n, x in by_id.items()}
        first_held = next((load.id for load in loads if load.rows_held), None)
        # Pinned, so that a load which arrives meanwhile does not take the reader's decision.
        chosen = page.choose("Load", names, key="load", default=first_held, width=420, pin=True)
        show_load(by_id[chosen])
    rows = [
        {"load": load.id, "data": title(load.kind, load.dataset)}
        | page.fields_of(load, "state", "changes", "known_at", "loaded_at", "file_names")
        for load in loads
    ]
    meaning = "Changes count observations, such as filings or days. Times are in UTC."
    show_list(rows, "load", "Loads, newest first", meaning)


def show_load(load: Load) -> None:
    with database.reading() as connection:
        held, files = held_rows(connection, load), describe_files(connection, load)
    page.text(f"Known from {load.known_at:%Y-%m-%d}: {load.changes}.")
    show_lines("Held, and not in the figures", list(dict.fromkeys(row.reason for row in held)))
    show_lines("Files", files)
    show_lines("Notes", load.notes)
    counting = [file.path for file in load.files if not file.retracted_at]
    if page.as_of() or not counting or not is_operator:
        return
    with (
        st.expander("Accept or retract" if held else "Retract", expanded=bool(held)),
        st.form(f"load-{load.id}", border=False, enter_to_submit=False),
    ):
        accepting = "Accept the held rows if they are right. Otherwise correct the file. "
        page.text(
            f"{accepting if held else ''}Retracting undoes the load: from now on, things stand as "
            "if it had never come.",
            quiet=True,
        )
        only = []
        if len(load.files) > 1:
            only = st.multiselect("Files to retract", counting, placeholder="All of them")
        user = page.ask_name()
        with st.container(horizontal=True):
            accepts = held and st.form_submit_button("Accept held rows", type="primary")
            retracts = st.form_submit_button("Retract load")
    named = f"load {load.id}, {title(load.kind, load.dataset)}"
    if accepts:
        question = f"Put the {counted(len(held), 'held row')} of {named}, in force?"
        decide(Action.ACCEPT, user, question, lambda decisions: decisions.accept(load.id))
    elif retracts:
        question = f"Retract {named}? That undoes {', '.join(only) or load.file_names}."
        decide(Action.RETRACT, user, question, lambda decisions: decisions.retract([load.id], only))


def show_datasets() -> None:
    with database.reading() as connection:
        every = {str(dataset): dataset for dataset in list_datasets(connection)}
    rows = [
        {"kind": dataset.kind.value, "dataset": dataset.name}
        | page.fields_of(dataset, "state", "last_known_at")
        for dataset in every.values()
    ]
    meaning = "A retired one leaves the views and alerts. Its past can still be read."
    show_list(rows, "dataset", "Loan books, markets and banking systems", meaning)
    if not (every and is_operator):
        return
    chosen = every[page.choose("Dataset", list(every), key="chosen", width=320, pin=True)]
    with st.form(f"dataset-{chosen}", border=False, enter_to_submit=False):
        name = st.text_input("New name", max_chars=200, width=320).strip()
        user = page.ask_name()
        with st.container(horizontal=True):
            renames = st.form_submit_button("Rename")
            resumes = chosen.retired_at and st.form_submit_button("Resume")
            retires = not chosen.retired_at and st.form_submit_button("Retire")
    kind, old = chosen.kind, chosen.name

    def rename(decisions: Decisions) -> None:
        decisions.rename(kind, old, name)
        st.query_params["chosen"] = str(chosen._replace(name=name))  # or the picker would jump

    if renames:
        decide(Action.RENAME, user, f"Rename {chosen} to “{name}”, in its past too?", rename)
    elif resumes:
        decide(
            Action.RESUME, user, f"Resume {chosen}?", lambda decisions: decisions.resume(kind, old)
        )
    elif retires:
        question = f"Retire {chosen}? It leaves the views and the briefing, and its alerts end."
        decide(Action.RETIRE, user, question, lambda decisions: decisions.retire(kind, old))


def show_backups() -> None:
    """They stay on the server, since one holds every confidential figure."""
    page.finding(f"A backup is the whole database in one file. {troubles}")
    page.text(
        f"Backups made here go to {settings.home / 'backups'}. To restore one, stop the page and "
        "run “monitor restore”."
    )
    with st.form("backup", border=False, enter_to_submit=False):
        user = page.ask_name()
        backs_up = st.form_submit_button("Back up now")
    if backs_up:
        try:
            with st.spinner("Backing up", show_time=True):
                backup.back_up_as(user, database, file := backup.new_file(settings.home))
        except (MonitorError, OSError) as error:
            page.note(str(error), "warning")
        else:
            page.note(f"Backed up to {file}.")


def show_log() -> None:
    with database.reading() as connection:
        entries = [entry for entry in reversed(list_actions(connection)) if stood(entry.done_at)]
    if not page.user().has(Role.ANALYST):  # a review or a typed command may name a bank
        shown = {action.value for action in Action if action.role is Role.OPERATOR} - {Action.RUN}
        entries = [entry for entry in entries if entry.action in shown]
    page.finding(f"The log holds {counted(len(entries), 'action')}. {troubles}")
    page.show_table(
        pd.DataFrame(entries, columns=["when", "who", "via", "did", "to"]),
        title="Who did what, newest first",
        how_to_read="On the page and on the command line. Times are in UTC.",
        if_empty="No one had changed anything.",
        most=MOST_ATTEMPTS,
    )


def show_runs() -> None:
    with database.reading() as connection:
        runs = [run for run in reversed(list_runs(connection)) if stood(run.known_at)]
    in_force = {run.id for run in page.published().runs.values()}
    rows = [
        {"run": run.id, "shown": run.id in in_force}
        | page.fields_of(run, "analysis", "dataset", "purpose", "data_through")
        | page.fields_of(run, "known_at", "computed_at", "code_version")
        for run in runs
    ]
    meaning = (
        "A run is one analysis of one dataset, and never changes. "
        "“monitor reproduce RUN” computes it again and compares. Times are in UTC."
    )
    show_list(rows, "run", "Runs, newest first", meaning)


def result(attempt: Attempt) -> str:
    if attempt.finished_at is None:
        return "running, or stopped"
    return "failed" if attempt.problems else "done"


def show_jobs() -> None:
    with database.reading() as connection:
        attempts = recent_attempts(connection, MOST_ATTEMPTS)
    rows = [
        page.fields_of(attempt, "job", "started_at", "finished_at")
        | {"result": result(attempt), "outcome": " ".join([*attempt.problems, attempt.summary])}
        for attempt in attempts
        if stood(attempt.started_at)
    ]
    meaning = f"Of the last {MOST_ATTEMPTS}. Times are in UTC."
    show_list(rows, "attempt", "Attempts at jobs, newest first", meaning)


database, settings = page.database(), page.settings()
is_operator = page.user().has(Role.OPERATOR)
page.title("Data and jobs", "What was loaded, computed and attempted, and when.")
troubles = show_troubles()
sections = {
    "Freshness": show_freshness,
    "Loads": show_loads,
    "Runs": show_runs,
    "Jobs": show_jobs,
    "Log": show_log,
}
if not page.as_of():
    sections |= {"Datasets": show_datasets} | ({"Backups": show_backups} if is_operator else {})
page.sections(sections)
