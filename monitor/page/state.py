"""What every view stands on: settings, the database, the as-of date and remembered reads."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar, cast

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from monitor.charts.figure import Results
from monitor.core.clock import utc_now
from monitor.core.users import User
from monitor.overview.headlines import HeadlineStatus, readings
from monitor.page.access import user_of
from monitor.settings import Settings, default_home, load_settings
from monitor.settings.alerts import events_of
from monitor.store.database import Database, open_database
from monitor.store.jobs import open_failures
from monitor.store.published import Published
from monitor.store.runs import Run
from monitor.store.thresholds import stored_thresholds

T = TypeVar("T")

AS_OF = "as_of"
MOST_REMEMBERED = 512


@dataclass
class Drawing:
    """What is known of the view that is being drawn. Each rerun begins a new one."""

    as_of: datetime | None = None
    choices: dict[str, str] = field(default_factory=dict)  # by key in the URL, as they are met
    downloads: Counter[str] = field(default_factory=Counter)  # by name, which must be distinct
    finding: DeltaGenerator | None = None  # the place of the opening sentence
    past_period: str | None = None  # the one chosen, unless it is the latest


def begin_drawing() -> None:
    st.session_state["drawing"] = Drawing()


def drawing() -> Drawing:
    return cast(Drawing, st.session_state.setdefault("drawing", Drawing()))


def last_choices() -> dict[str, str]:
    """What each control last showed this reader, in whichever view."""
    return cast("dict[str, str]", st.session_state.setdefault("last choices", {}))


def settings() -> Settings:
    return _opened(default_home().resolve())[0]


def database() -> Database:
    return _opened(default_home().resolve())[1]


def as_of() -> datetime | None:
    """The end of the day that the reader chose, or None for now."""
    return drawing().as_of


def today() -> date:
    """The day by which freshness is judged."""
    return (as_of() or utc_now()).date()


def published() -> Published:
    return Published.as_of(database(), as_of())


def failures() -> list[str]:
    """What is wrong now with jobs and with files in the inbox."""
    with database().reading() as connection:
        return [failure.message for failure in open_failures(connection)]


def visitor() -> User | None:
    """Who is at the page, or None if they have yet to sign in."""
    return user_of(settings(), st.user, utc_now())


def user() -> User:
    """Who is at the page. Until they have signed in, they have no name and no roles."""
    return visitor() or User("", "page", frozenset())


def remembered(run: Run, key: Hashable, compute: Callable[[], T]) -> T:
    """`compute()`, once for all readers. `key` names all that it depends on beside the run."""
    return cast(T, _remembered(_identity(run), repr(key), compute))


def readings_of(run: Run) -> list[HeadlineStatus]:
    """A run's headlines, which all readers share. Their words may draw on its dataset's others."""
    thresholds = repr(stored_thresholds(database()))
    runs = [other for other in published().runs.values() if other.dataset == run.dataset]
    runs = runs if run in runs else [run]
    key = repr([*map(_identity, runs)])
    return [reading for reading in _readings(key, thresholds, runs) if reading.run.id == run.id]


def _identity(run: Run) -> str:
    """A run never changes, but for the name of its dataset."""
    return f"{run.id} {run.computed_at} {run.dataset}"


def results(run: Run) -> Results:
    return _RememberedResults(database(), run, events_of(settings().events, run.dataset))


class _RememberedResults(Results):
    @property
    def table_names(self) -> list[str]:
        return remembered(self.run, "table names", lambda: list(self._tables))

    def values(self, indicator: str, subject: str = "*", period: str | None = None) -> pd.DataFrame:
        read, asked = super().values, (indicator, subject, period)
        return remembered(self.run, ("values", *asked), lambda: read(*asked))

    def table(self, name: str) -> Any:
        read = super().table
        return remembered(self.run, ("table", name), lambda: read(name))


@st.cache_resource(show_spinner=False)
def _opened(home: Path) -> tuple[Settings, Database]:
    chosen = load_settings(home)
    opened = open_database(chosen)
    opened.mark_connections()
    return chosen, opened


@st.cache_resource(max_entries=MOST_REMEMBERED, show_spinner=False)
def _readings(runs: str, thresholds: str, _runs: list[Run]) -> list[HeadlineStatus]:
    return readings(Published(database(), _runs))


@st.cache_data(max_entries=MOST_REMEMBERED, show_spinner=False)
def _remembered(run: str, key: str, _compute: Callable[[], object]) -> object:
    """Each reader gets a copy."""
    return _compute()
