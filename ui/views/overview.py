"""Where things stand, on one screen."""

import streamlit as st

from monitor import page
from monitor.alerts.listing import firing_at
from monitor.core.exporting import as_csv
from monitor.overview.board import board, histories
from monitor.overview.headlines import HeadlineStatus, freshness, in_order
from monitor.overview.markup import render
from monitor.store.jobs import last_finished


def link(reading: HeadlineStatus) -> str:
    return page.address(reading.run.analysis, dataset=reading.run.dataset)


published, today = page.published(), page.today()
if not published.runs:
    page.title("Where things stand")
    page.stop_empty()

shown = [reading for run in in_order(published) for reading in page.readings_of(run)]
states = freshness(published, today)
alerts = [each.episode for each in firing_at(page.database(), page.as_of())]
with page.database().reading() as connection:
    failed = [each for each in last_finished(connection) if each.problems and not page.as_of()]
stale = [each for each in states if each.state != "current"]
counts = [
    (len(alerts), "open alert", "No open alert", page.address("alerts")),
    (len(stale), "stale or missing dataset", "All data is current", page.address("data")),
]
if failed:
    counts.append((len(failed), "failed job", "", page.address("data", section="Jobs")))

with st.container(horizontal=True, vertical_alignment="center"):
    page.title("Where things stand")
    st.html(render("page/tally.html", counts=counts), width="content")
    page.download("CSV", lambda: as_csv(histories(shown)), "headlines")
st.html(board(shown, states, today, link))
if alerts:
    page.heading("Open alerts")
    st.html(render("overview/alerts.html", episodes=alerts))
