"""The top of an analysis's view, and what stands there when there is nothing to show."""

from typing import NoReturn

import streamlit as st

from monitor.analyses import registry
from monitor.charts.figure import Results
from monitor.overview.markup import render
from monitor.page import state
from monitor.page.choices import choose
from monitor.page.showing import note, title
from monitor.store.runs import Run


def open_analysis(name: str, *, lead: str, heading: str = "", dataset: str = "Dataset") -> Results:
    """Title, dataset picker, freshness and notes. The view ends here if there are no values."""
    analysis = registry.analysis(name)
    runs = {run.dataset: run for run in state.published().runs.values() if run.analysis == name}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        title(heading or analysis.title, lead)
        if runs:
            filled = next((key for key, run in runs.items() if run.data_through), None)
            run = runs[choose(dataset, list(runs), key="dataset", default=filled)]
    if not runs:
        stop_empty(analysis.kinds[0])
    _show_standing(run)
    return state.results(run)


def stop_empty(folder: str = "") -> NoReturn:
    """Say what to do about having nothing to show, and end the view."""
    if moment := state.as_of():
        note(f"Nothing had been computed by {moment:%Y-%m-%d}. Choose a later date, or clear it.")
    else:
        note(
            f"There is nothing here yet. Put your files under {state.settings().inbox / folder} "
            "and run “monitor refresh”, or fetch public data with “monitor refresh --download”. "
            "To look around first, run “monitor demo”."
        )
    st.stop()


def _show_standing(run: Run) -> None:
    if run.data_through is None:
        note(" ".join(["There is too little data for a reading.", *run.notes]), "warning")
        st.stop()
    st.html(render("page/notes.html", run=run, is_overdue=run.is_overdue(state.today())))
