"""Controls whose state is the URL, so that any view can be bookmarked or sent.

An address that names something unknown ends the view with a message. It never shows another
bank, alert or day in place of the one that was asked for.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from textwrap import shorten
from typing import TypeVar
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup
from streamlit.delta_generator import DeltaGenerator

from monitor.errors import MonitorError
from monitor.page import state
from monitor.page.elements import note

T = TypeVar("T")


def controls() -> DeltaGenerator:
    """A row for choices: `with controls(): ...`."""
    return st.container(horizontal=True, vertical_alignment="bottom", gap="medium")


def choose(
    label: str,
    options: Sequence[T] | Mapping[T, str],
    *,
    key: str,
    default: T | None = None,
    names: Callable[[T], str] = str,
    width: int = 220,
    pin: bool = False,
) -> T:
    """A list from which the reader picks one option, and which they can search by its names.

    Args:
        label: What is chosen. Never users' text.
        options: What is on offer, or the name of each. An option's `str` stands in the URL.
        key: The name in the URL.
        default: The option to begin with, if it is on offer. Otherwise the first.
        names: An option's name, which may be users' text.
        width: In pixels.
        pin: Put the default in the URL too, so that it stays when the options change.
    """
    names = options.__getitem__ if isinstance(options, Mapping) else names
    by_text = {str(option): option for option in options}
    widget = _from_url(key, list(by_text), default)
    chosen = st.selectbox(
        label,
        list(by_text),
        index=None if st.session_state[widget] is None else 0,
        format_func=lambda text: names(by_text[text]),
        key=widget,
        on_change=_to_url,
        args=(key, widget),
        width=width,
        filter_mode="contains",  # which keeps the options' order, as a fuzzy search does not
    )
    chosen = _accepted(label, key, chosen)
    if pin and key not in st.query_params:
        st.query_params[key] = chosen
    return by_text[chosen]


def switch(label: str, options: Mapping[str, str], *, key: str) -> str:
    """A few fixed choices side by side, as {URL value: name}. Never users' text."""
    widget = _from_url(key, list(options), None)
    chosen = st.segmented_control(
        label,
        list(options),
        format_func=options.__getitem__,
        required=True,
        key=widget,
        on_change=_to_url,
        args=(key, widget),
    )
    return _accepted(label, key, chosen)


def choose_period(options: Sequence[str], *, label: str = "Period", key: str = "period") -> str:
    """One of some period labels, the latest by default. Charts below mark any other."""
    period = choose(label, sorted(set(options), reverse=True), key=key, width=150)
    state.drawing().past_period = period if period < max(options) else None
    return period


def choose_day(label: str, *, key: str, latest: date, help: str | None = None) -> date | None:
    """A day up to `latest`, or none. It holds from view to view."""
    # Streamlit's date box ignores Enter, and silently drops a day that it cannot take.
    typed = st.text_input(
        label,
        placeholder="YYYY-MM-DD",
        key=key,
        bind="query-params",
        persist_state="session",
        help=help,
        width=170,
    ).strip()
    try:
        day = date.fromisoformat(typed) if typed else None
    except ValueError:
        raise MonitorError(f"{label}: {_quoted(typed)} is not a date such as {latest}.") from None
    if day and day > latest:
        raise MonitorError(f"{label}: {day} is after {latest}. Give an earlier day, or none.")
    return day


def sections(views: Mapping[str, Callable[[], object]], *, key: str = "section") -> None:
    """Tabs, of which only the open one is computed."""
    if (asked := st.query_params.get(key)) and asked not in views:
        note(f"There is no section {_quoted(asked)} here, so the first is shown.", "warning")
    tabs = st.tabs(list(views), key=key, on_change="rerun", bind="query-params")
    for tab, view in zip(tabs, views.values(), strict=True):
        if tab.open:
            with tab:
                view()


@contextmanager
def for_specialists(
    terms: Mapping[str, str] | None = None, *, key: str = "specialists"
) -> Iterator[bool]:
    """A folded part of a view, for the papers' own measures and words.

    Args:
        terms: The words that are used inside, each with its meaning. They are shown first.
        key: The name in the URL, which must differ between two such parts of one view.

    Yields:
        Whether the reader has opened it. Draw charts only then, so that the view stays quick.
    """
    with st.expander("For specialists", key=key, bind="query-params") as part:
        if terms:
            entry = Markup("<div><dt>{}</dt><dd>{}</dd></div>")
            entries = Markup().join(entry.format(*term) for term in terms.items())
            st.html(Markup('<dl class="terms">{}</dl>').format(entries))
        yield bool(part.open)


def link(view: str, label: str, **choices: str) -> None:
    """A link to another view, on the same as-of date. The label is never users' text."""
    st.page_link(f"views/{view}.py", label=label, query_params=_dated(choices))


def open_view(view: str, **choices: str) -> None:
    """Go to another view at once, on the same as-of date."""
    st.switch_page(f"views/{view}.py", query_params=_dated(choices))


def address(view: str, **choices: str) -> str:
    """The address for a link in HTML, relative to any view."""
    return f"{view}?{urlencode(_dated(choices))}".removesuffix("?")


def _dated(choices: dict[str, str]) -> dict[str, str]:
    moment = state.as_of()
    return choices | ({state.AS_OF: moment.date().isoformat()} if moment else {})


def _from_url(key: str, options: Sequence[str], default: object) -> str:
    """Sets a control to what the URL says, or to nothing if that is unknown. Returns its key."""
    widget, asked = f"choice-{key}", st.query_params.get(key)
    if asked is not None and asked not in options and asked == state.last_choices().get(key):
        # The reader's own later choice, such as another system, has taken it off the list.
        del st.query_params[key]
        asked = None
    if not asked:
        asked = str(default) if default is not None and str(default) in options else options[0]
    st.session_state[widget] = asked if asked in options else None
    return widget


def _to_url(key: str, widget: str) -> None:
    if st.session_state[widget] is not None:
        st.query_params[key] = st.session_state[widget]


def _accepted(label: str, key: str, chosen: str | None) -> str:
    if chosen is None:
        asked = _quoted(st.query_params[key])
        raise MonitorError(
            f"The address asks for {asked}, which is not on offer under “{label}”. "
            "Choose from that list."
        )
    state.last_choices()[key] = state.drawing().choices[key] = chosen
    return chosen


def _quoted(text: str) -> str:
    return f"“{shorten(text, 60, placeholder='…')}”"
