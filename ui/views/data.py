"""What was loaded, computed and attempted, and the decisions on loads, datasets and backups."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime
from pathlib import Path

import pandas as pd
import streamlit as st
from markupsafe import Markup

from monitor import page
from monitor.core.clock import utc_now
from monitor.core.exporting import as_csv
from monitor.core.jobs import JobReport
from monitor.engine.planning import behind
from monitor.errors import MonitorError
from monitor.ingest.loading import Loader
from monitor.overview.board import data_dates
from monitor.overview.markup import counted, render
from monitor.store import backup
from monitor.store.database import REFRESH_LOCK
from monitor.store.datasets import list_datasets
from monitor.store.jobs import Attempt, recent_attempts
from monitor.store.loads import Load, held_rows, holds, last_load_id, list_loads, title
from monitor.store.runs import list_runs
from monitor.store.statements import describe_files

MOST_ATTEMPTS = 500
MOST_LINES = 20
OUTCOME = "outcome of the last decision"


def stood(moment: datetime) -> bool:
    return moment <= (page.as_of() or moment)


def show_lines(heading: str, lines: Sequence[str]) -> None:
    if lines:
        more = [f"And {len(lines) - MOST_LINES:,} more."] if len(lines) > MOST_LINES else []
        items = Markup().join(Markup("<li>{}</li>").format(x) for x in [*lines[:MOST_LINES], *more])
        st.html(Markup('<b>{}</b><ul class="lines">{}</ul>').format(heading, items))


@contextmanager
def deciding() -> Iterator[JobReport]:
    """Say why an action was refused, or draw the view again with what it did."""
    report = JobReport()
    try:
        with st.spinner("Working. A refresh that is running ends first.", show_time=True):
            yield report
    except (MonitorError, OSError) as error:
        page.note(str(error), "warning")
    else:
        st.session_state[OUTCOME] = " ".join(report.done)
        st.rerun()


def decide(act: Callable[[Loader], None], user: str | None = None, *, waits: bool = True) -> None:
    with deciding() as report, database.lock(REFRESH_LOCK) if waits else nullcontext():
        act(Loader(database=database, settings=settings, report=report, now=utc_now(), user=user))


def show_troubles() -> None:
    """Whatever waits for someone stands above the tabs."""
    failures = [] if page.as_of() else page.failures()
    with database.reading() as connection:
        held = holds(connection, page.as_of())
        waiting = [] if page.as_of() else list(behind(connection, settings, utc_now()))
    troubles = [counted(len(failures), "failure")] if failures else []
    troubles += [f"{counted(len(held), 'load')} with held rows"] if held else []
    calm = "" if page.as_of() else "No file or job has failed, and no data is held."
    page.finding(f"To be seen to: {' and '.join(troubles)}." if troubles else calm)
    if outcome := st.session_state.pop(OUTCOME, None):
        page.note(outcome)
    if waiting:
        page.note(f"The next refresh recomputes {', '.join(waiting)}.")
    for message in failures:
        page.note(message, "warning")
    for hold in held:
        words = f"{title(hold.kind, hold.dataset)}) holds {counted(hold.rows, 'row')}. "
        address = page.address("data", section="Loads", load=str(hold.load_id))
        line = Markup('<p class="note warning" role="note"><a href="{}">Load {}</a> ({}{}</p>')
        st.html(line.format(address, hold.load_id, words, hold.reasons[0]))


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
    with database.reading() as connection:
        loads = list_loads(connection, moment=page.as_of())[::-1]
    if loads:
        by_id = {each.id: each for each in loads}
        names = {n: f"{n} · {title(x.kind, x.dataset)} · {x.state}" for n, x in by_id.items()}
        first_held = next((each.id for each in loads if each.rows_held), None)
        # Pinned, so that a load which arrives meanwhile does not take the reader's decision.
        chosen = page.choose(
            "Load",
            list(by_id),
            key="load",
            default=first_held,
            names=names.__getitem__,
            width=420,
            pin=True,
        )
        show_load(by_id[chosen])
    rows = [
        {
            "load": each.id,
            "data": title(each.kind, each.dataset),
            "state": each.state,
            "changes": each.changes,
            "known at": each.known_at,
            "loaded at": each.loaded_at,
            "files": each.file_names,
        }
        for each in loads
    ]
    page.show_table(
        pd.DataFrame(rows),
        title="Loads, newest first",
        how_to_read="Changes count observations, such as filings or days. Times are in UTC.",
        if_empty="Nothing has been loaded.",
    )


def show_load(load: Load) -> None:
    with database.reading() as connection:
        held, files = held_rows(connection, load), describe_files(connection, load)
    page.text(f"Known from {load.known_at:%Y-%m-%d}: {load.changes}.")
    show_lines("Held, and not in the figures", list(dict.fromkeys(row.reason for row in held)))
    show_lines("Files", files)
    show_lines("Notes", load.notes)
    counting = [file.path for file in load.files if not file.retracted_at]
    if page.as_of() or not counting:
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
        user = page.ask_name().name
        with st.container(horizontal=True):
            accepts = held and st.form_submit_button("Accept held rows", type="primary")
            retracts = st.form_submit_button("Retract load")
    if (accepts or retracts) and not user:
        page.note("Give your name, for the record.", "warning")
    elif accepts:
        decide(lambda loader: loader.accept(load.id), user)
    elif retracts:
        decide(lambda loader: loader.retract([load.id], only), user, waits=False)


def show_datasets() -> None:
    with database.reading() as connection:
        every = {str(each): each for each in list_datasets(connection)}
    rows = [
        {
            "kind": x.kind.value,
            "dataset": x.name,
            "state": x.state,
            "last known at": x.last_known_at,
        }
        for x in every.values()
    ]
    page.show_table(
        pd.DataFrame(rows),
        title="Loan books, markets and banking systems",
        how_to_read="A retired one leaves the views and alerts. Its past can still be read.",
        if_empty="None has been loaded.",
    )
    if not every:
        return
    chosen = every[page.choose("Dataset", list(every), key="chosen", width=320, pin=True)]
    with st.form(f"dataset-{chosen}", border=False, enter_to_submit=False):
        name = st.text_input("New name", max_chars=200, width=320).strip()
        with st.container(horizontal=True):
            renames = st.form_submit_button("Rename")
            resumes = chosen.retired_at and st.form_submit_button("Resume")
            retires = not chosen.retired_at and st.form_submit_button("Retire")
    if renames:
        decide(lambda loader: loader.rename(chosen.kind, chosen.name, name))
    elif resumes:
        decide(lambda loader: loader.resume(chosen.kind, chosen.name))
    elif retires:
        decide(lambda loader: loader.retire(chosen.kind, chosen.name))


def back_up(folder: Path, report: JobReport) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    backup.back_up(database, file := folder / f"{utc_now():%Y-%m-%d-%H%M%S-%f}.zip")
    report.did(f"Backed up to {file}.")


def show_backups() -> None:
    """They stay on the server, since one holds every confidential figure."""
    folder = settings.home / "backups"
    page.text(f"A backup is the whole database in one file. Those made here go to {folder}.")
    if st.button("Back up now"):
        with deciding() as report:
            back_up(folder, report)
    if not (names := sorted((path.name for path in folder.glob("*.zip")), reverse=True)):
        return
    name = page.choose("Backup", names, key="backup", width=320, pin=True)
    with st.form(f"restore-{name}", border=False, enter_to_submit=False):
        is_sure = st.checkbox("Replace all loads, results, alerts and editions by this backup's")
        page.text("What the database holds now is backed up first.", quiet=True)
        restores = st.form_submit_button("Restore")
    if restores and not is_sure:
        page.note("Tick the box to restore.", "warning")
    elif restores:
        with deciding() as report, backup.unpacked(folder / name, folder) as source:
            with database.reading() as connection:
                has_data = last_load_id(connection)
            if has_data:
                back_up(folder, report)
            backup.restore(source, database, replace=True)
            report.did(f"Restored {name}.")


def show_runs() -> None:
    with database.reading() as connection:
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
    with database.reading() as connection:
        attempts = recent_attempts(connection, MOST_ATTEMPTS)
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


database, settings = page.database(), page.settings()
page.title("Data and jobs", "What was loaded, computed and attempted, and when.")
show_troubles()
of_today = {} if page.as_of() else {"Datasets": show_datasets, "Backups": show_backups}
page.sections(
    {"Freshness": show_freshness, "Loads": show_loads, "Runs": show_runs, "Jobs": show_jobs}
    | of_today
)
