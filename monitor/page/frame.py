"""What surrounds every view: sign-in, navigation, the as-of date, and an analysis's title."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import NoReturn

import streamlit as st

from monitor.analyses import registry
from monitor.charts.figure import Results
from monitor.core import periods
from monitor.core.clock import end_of, utc_now
from monitor.core.users import Action, Role
from monitor.core.words import first_few
from monitor.engine.planning import behind
from monitor.errors import MonitorError, SettingsError
from monitor.kinds import Kind
from monitor.overview.markup import render, styles
from monitor.page import state
from monitor.page.acting import ask_name
from monitor.page.choices import choose, choose_day
from monitor.page.elements import note, text, title
from monitor.refresh import Refresher
from monitor.settings import Settings, load_settings
from monitor.store.actions import record_action
from monitor.store.loads import entered_later
from monitor.store.runs import Run

NAME = "Systemic risk monitor"
LOGO = Path(__file__).parent / "templates" / "logo.svg"
SECONDS_BETWEEN_LOOKS = 30
MOST_NAMED = 4
INBOX_FOLDERS = {
    Kind.BALANCE_SHEETS: ("<system>", "banks' filings"),
    Kind.LOANS: ("<book>", "who lends how much to whom"),
    Kind.PRICES: ("<market>", "daily stock prices"),
    Kind.SERIES: ("", "lending surveys and economic series"),
}

Menu = Mapping[str, Sequence[tuple[Path, str, str]]]  # by section: script, title and icon


def run_view(menu: Menu, open_to: Mapping[str, Role]) -> None:
    """Show the view that the URL names, to a user who may see it.

    Args:
        menu: Every view. Analysts see them all.
        open_to: The views that another role sees too, by the name of their script.
    """
    st.set_page_config(page_icon=LOGO, layout="wide", initial_sidebar_state=215)
    st.html(styles("overview/board.css", "overview/tables.css", "page/page.css"))
    state.begin_drawing()
    user = state.user()
    closed = {
        name
        for path, name, _ in chain(*menu.values())
        if not user.has(Role.ANALYST, open_to.get(path.stem, Role.ANALYST))
    }
    hidden = closed if user.has(Role.READER) else set()
    pages = {
        section: [
            st.Page(
                path, title=name, icon=icon, visibility="hidden" if name in hidden else "visible"
            )
            for path, name, icon in views
        ]
        for section, views in menu.items()
    }
    view = st.navigation(pages, expanded=True)
    st.set_page_config(page_title=f"{view.title} · {NAME}")
    try:
        try:
            _show_sidebar()
        finally:
            _show_ribbon()
        _ask_to_sign_in()
        if view.title in closed:
            title(view.title, "Your role does not open this view.")
            st.stop()
        if not state.as_of():
            _offer_newer_results({run.id for run in state.published().runs.values()})
            # The file may have changed since the page began. A refresh reports a fault in it.
            with suppress(SettingsError):
                _offer_refresh(load_settings(state.settings().home))
        view.run()
    except MonitorError as error:
        note(str(error), "warning")


def _show_ribbon() -> None:
    # By its number, a script that drives the page can tell a new drawing from the last.
    drawing = next(st.session_state.setdefault("drawings", count(1)))
    moment, later = state.as_of(), None
    if moment:
        with state.database().reading() as connection:
            later = entered_later(connection, moment)
    flags = {"simulated": state.settings().simulated, "at": moment, "entered_later": later}
    st.html(render("page/ribbon.html", drawing=drawing, **flags))


@st.fragment(run_every=SECONDS_BETWEEN_LOOKS)
def _offer_newer_results(shown: set[int]) -> None:
    """The view itself stays as it is, since the reader may be reading or typing."""
    if {run.id for run in state.published().runs.values()} != shown:
        with st.container(horizontal=True, vertical_alignment="center", key="newer"):
            note("Newer results have arrived since this view was drawn.")
            if st.button("Show them"):
                st.rerun()


def _offer_refresh(settings: Settings) -> None:
    """Say which figures do not yet follow from what is loaded, such as after a retraction."""
    with state.database().reading() as connection:
        waiting = first_few(list(behind(connection, settings, utc_now())), MOST_NAMED)
    if not waiting:
        return
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        note(f"Out of date until a refresh: {waiting}.", "warning")
        if state.user().may(Action.RUN) and st.button("Refresh"):
            _refresh(settings)


@st.dialog("Refresh")
def _refresh(settings: Settings) -> None:
    text("This recomputes the figures, evaluates the rules and sends their alerts.")
    user = ask_name("refresher")
    if st.button("Yes, refresh", type="primary"):
        try:
            with state.database().writing() as connection:
                record_action(connection, user, Action.RUN, "refresh", utc_now())
            with st.spinner("Refreshing", show_time=True):
                Refresher(state.database(), settings).refresh([])  # the page lists its failures
        except MonitorError as error:
            note(str(error), "warning")
        else:
            st.rerun()


def _ask_to_sign_in() -> None:
    if (user := state.visitor()) is None:
        title(NAME, "This page holds confidential data.")
        st.button("Sign in", on_click=st.login, type="primary")
        st.stop()
    if not user.has(Role.READER):
        title(NAME, f"{user.name or 'This account'} is not on the list of readers.")
        st.stop()


def _show_sidebar() -> None:
    user = state.user()
    # Two days' totals could differ by one bank's revision, so a reader cannot choose the day.
    if user.has(Role.ANALYST, Role.OPERATOR):
        meaning = "Show every page as it stood at the end of this day, in UTC. Empty means now."
        with st.sidebar:
            day = choose_day("As of", key=state.AS_OF, latest=utc_now().date(), help=meaning)
        state.drawing().as_of = end_of(day) if day else None
    if user.roles is not None:
        roles = ", ".join(sorted(user.roles - {Role.READER} or user.roles))
        st.sidebar.text(f"{user.name}\n{roles.capitalize()}".strip())
    if state.settings().sign_in and st.user.get("is_logged_in"):
        st.sidebar.button("Sign out", on_click=st.logout, type="tertiary")


def open_analysis(name: str, *, lead: str, heading: str = "", dataset: str = "Dataset") -> Results:
    """Title, dataset picker, freshness and notes. The view ends here if there are no values."""
    analysis = registry.analysis(name)
    runs = {run.dataset: run for run in state.published().runs.values() if run.analysis == name}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        title(heading or analysis.title, lead)
        if runs:
            run = _choose_run(dataset, runs)
    if not runs:
        stop_empty(analysis.kinds[0])
    _show_freshness(run)
    return state.results(run)


def _choose_run(label: str, runs: Mapping[str, Run]) -> Run:
    """The dataset that the reader chose last, in whichever view, or else the freshest."""
    chosen: list[str] = st.session_state.setdefault("datasets chosen", [])
    kept = next((name for name in chosen if name in runs), None)
    freshest = max(runs, key=lambda name: periods.last_day(runs[name].data_through or "1900"))
    name = choose(label, list(runs), key="dataset", default=kept or freshest, pin=bool(kept))
    if "dataset" in st.query_params:
        chosen[:] = dict.fromkeys([name, *chosen])
    return runs[name]


def stop_empty(folder: str = "") -> NoReturn:
    """Say why there is nothing to show and what to do, and end the view.

    Args:
        folder: The one folder of the inbox that the view needs. By default, all are named.
    """
    if moment := state.as_of():
        note(f"Nothing had been computed by {moment:%Y-%m-%d}. Choose a later date, or clear it.")
    else:
        # A failure may quote a file's cells.
        for message in state.failures() if state.user().has(Role.ANALYST, Role.OPERATOR) else ():
            note(message, "warning")
        folders = [
            (state.settings().inbox / kind / dataset, holds)
            for kind, (dataset, holds) in INBOX_FOLDERS.items()
            if folder in ("", kind)
        ]
        st.html(render("page/empty.html", folders=folders))
    st.stop()


def _show_freshness(run: Run) -> None:
    if run.data_through is None:
        note(" ".join(["There is too little data for a reading.", *run.notes]), "warning")
        st.stop()
    st.html(render("page/notes.html", run=run, is_overdue=run.is_overdue(state.today())))
