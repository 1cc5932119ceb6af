"""The key messages, and where each headline stands."""

from textwrap import shorten

import streamlit as st

from monitor import page
from monitor.alerts.groups import alert_groups, alert_line
from monitor.alerts.listing import firing_at
from monitor.core.exporting import as_csv
from monitor.core.users import Role
from monitor.overview.board import Board, histories
from monitor.overview.headlines import HeadlineStatus, in_order
from monitor.overview.markup import render
from monitor.overview.masking import MaskedPublished
from monitor.overview.messages import Overview
from monitor.overview.state import HOW_TO_READ, state_table, system_states
from monitor.store.editions import list_editions

MOST_FAILURES, LONGEST_FAILURE = 2, 300  # the count above leads to all of them, whole
TERMS = {
    "These measures": "They are the research papers' own. The key messages do not rest on them.",
    "Percentile": "The share of a measure's earlier values that lie below its latest one.",
}


def address_of(reading: HeadlineStatus) -> str:
    return page.address(reading.run.analysis, dataset=reading.run.dataset)


def count_drafts() -> int:
    with page.database().reading() as connection:
        return sum(edition.state == "draft" for edition in list_editions(connection))


published, today = page.published(), page.today()
if not published.runs:
    page.title("Where things stand")
    page.stop_empty()

shown = [reading for run in in_order(published) for reading in page.readings_of(run)]
overview = Overview.of(published, today, shown)
episodes = [alert.episode for alert in firing_at(page.database(), page.as_of())]
sees_banks = page.user().has(Role.ANALYST)
if not sees_banks:
    masked = MaskedPublished(published)
    overview, episodes = masked.overview(overview), masked.episodes(episodes)
link = address_of if sees_banks else None
groups = alert_groups(episodes)
alerts = sum(len(group.shown) + group.more for group in groups)
counts = [(alerts, "open alert", page.address("alerts"))] if sees_banks else []
failures = page.failures() if sees_banks and not page.as_of() else []
if sees_banks and not page.as_of():
    counts += [(len(failures), "failure", "data"), (count_drafts(), "draft", "editions")]

with st.container(horizontal=True, vertical_alignment="center"):
    page.title("Where things stand")
    st.html(render("page/tally.html", counts=counts), width="content")
st.html(render("overview/messages.html", messages=overview.key_messages(), link=link))
for failure in failures[:MOST_FAILURES]:
    page.note(shorten(failure, LONGEST_FAILURE, placeholder=" …"), "warning")
if states := system_states(overview):
    page.caption("The state of the system", HOW_TO_READ, None)
    for state in states:
        st.html(state_table(state, today, link))
    page.caption("The other headlines", "", None)
st.html(Board.of(overview, with_state=False).html(today, link))
page.download("CSV", lambda: as_csv(histories(overview.readings)), "headlines")
if groups:
    page.heading("Open alerts")
    st.html(
        render(
            "overview/alerts.html",
            groups=groups,
            line=alert_line,
            link=link and (lambda episode: page.address("alerts", alert=str(episode.id))),
            every=page.address("alerts"),
        )
    )
if any(reading.headline.specialist for reading in shown):
    with page.for_specialists(TERMS) as is_open:
        if is_open:
            st.html(Board.of(overview, specialist=True).html(today, link))
