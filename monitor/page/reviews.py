"""The directory and reviews as views read them, and a review with the form for its next step."""

from datetime import date

import pandas as pd
import streamlit as st

from monitor.charts.figure import Results
from monitor.core.clock import utc_now
from monitor.errors import MonitorError
from monitor.overview.markup import render
from monitor.page import state
from monitor.page.acting import ask_name
from monitor.page.choices import open_view
from monitor.page.elements import heading, note, show_table, text
from monitor.store.alerts import Episode
from monitor.supervision import reviews
from monitor.supervision.directory import Directory, directory_of
from monitor.supervision.reviews import Review


def directory(results: Results, period: str | None = None) -> Directory:
    """A system's directory for a period, by default the last."""
    key = ("directory", results.dataset, period or results.run.data_through)
    return state.remembered(results.run, key, lambda: directory_of(results, period))


def reviews_of(results: Results) -> list[Review]:
    """A system's reviews, as they stood on the as-of date."""
    directories = {results.dataset: directory(results)}
    every = reviews.reviews_at(state.database(), directories, state.as_of(), state.today())
    return [review for review in every if review.dataset == results.dataset]


def open_bank(results: Results, bank: str, period: str | None = None) -> None:
    """Go to a bank's page, at a period in which it was ranked or else at its last."""
    is_ranked = pd.notna(directory(results, period).banks["rank"].get(bank))
    when = {"period": period} if period and is_ranked else {}
    open_view("bank", dataset=results.dataset, bank=bank, **when)


def show_review(results: Results, bank: str) -> None:
    """A bank's steps with those of the banks that it bought, and the form for the next."""
    about = reviews.reviews_about(reviews_of(results), results.dataset, bank)
    heading("Review")
    st.html(render("page/reviews.html", reviews=about, bank=bank))
    with st.container(key="unprinted-form"):
        if state.as_of():
            text("Clear the as-of date to record a step.", quiet=True)
        else:
            _ask_for_step(results, bank, next((r for r in about if r.bank == bank), None))


def show_reviews_behind(episode: Episode) -> None:
    """Where the review stands of each bank that an alert names."""
    run = state.published().runs.get(("vulnerability", episode.dataset))
    if not (run and run.data_through and (named := reviews.banks_named_by(episode))):
        return
    results = state.results(run)
    banks = reviews.with_reviews(directory(results), reviews_of(results))
    banks = banks.loc[banks.index.isin(named), ["name", "review", "note", "owner", "due"]]
    show_table(
        banks.fillna("").astype("str").assign(id=banks.index),
        title="Reviews of the banks that it names",
        how_to_read="A row opens its bank.",
        on_click=lambda row: open_bank(results, banks.index[row]),
    )


def _ask_for_step(results: Results, bank: str, review: Review | None) -> None:
    # The boxes are renewed by this user's own steps alone, so that no one else's loses a draft.
    counter = f"steps-{results.dataset}-{bank}"
    key = f"{counter}-{st.session_state.setdefault(counter, 0)}"
    latest = review.latest if review else None
    with st.form(f"form-{counter}", border=False, enter_to_submit=False):
        with st.container(horizontal=True):
            status = st.selectbox(
                "Status",
                reviews.STATUSES,
                reviews.STATUSES.index(latest.status) if latest else 0,
                key=f"status-{key}",
                width=140,
            )
            owner = st.text_input("Owner", latest.owner if latest else "", key=f"owner-{key}")
            due = st.text_input(
                "Due",
                placeholder="YYYY-MM-DD",
                help="Left empty, a review that stays open or escalated keeps its date.",
                key=f"due-{key}",
                width=140,
            ).strip()
        words = st.text_area("Note", key=f"note-{key}", max_chars=reviews.LONGEST_NOTE)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            user = ask_name()
            if not st.form_submit_button("Record this step", type="primary"):
                return
    try:
        reviews.record_step(
            state.database(),
            {results.dataset: directory(results)},
            *(results.dataset, bank, user, utc_now()),
            status=status,
            note=words,
            owner=owner,
            due=date.fromisoformat(due) if due else None,
        )
    except MonitorError as error:
        note(str(error), "warning")
    except ValueError:
        note(f"Due: “{due}” is not a date such as {state.today()}.", "warning")
    else:
        st.session_state[counter] += 1
        st.rerun()
