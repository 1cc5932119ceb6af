"""Alerts: what fires, what is behind it, and who has seen it."""

from dataclasses import asdict

import pandas as pd
import streamlit as st

from monitor import page
from monitor.alerts.episodes import measured_series
from monitor.alerts.listing import (
    LONGEST_REMARK,
    STATES,
    Alert,
    against_threshold,
    alerts_at,
    delivery_problems,
    parts_of,
    remark,
    trail,
    unit_of,
)
from monitor.alerts.rules import rulebook
from monitor.analyses import registry
from monitor.charts.alerts import beyond_threshold
from monitor.core.clock import utc_now
from monitor.store.alerts import Episode, silences_at

CHART_HEIGHT = 200


def name_of(episode: Episode) -> str:
    where = ", ".join(filter(None, (episode.dataset, episode.subject, episode.period)))
    return f"{episode.id} · {episode.title} · {where}"


def show_list(alerts: list[Alert], title: str, how_to_read: str = "") -> None:
    rows = [
        {
            "alert": name_of(alert.episode),
            "severity": alert.episode.severity,
            "set off by": alert.episode.cause,
            "handling": alert.handling,
        }
        for alert in alerts
    ]
    if rows:
        page.show_table(pd.DataFrame(rows), title=title, how_to_read=how_to_read)


def show_alert(alert: Alert) -> None:
    episode = alert.episode
    page.heading(episode.title)
    since = f"; beyond it since {episode.first_period}" * (episode.first_period != episode.period)
    page.text(f"{episode.reading} {episode.ending}")
    page.text(
        f"{episode.severity.capitalize()}, {episode.state}. "
        f"{against_threshold(episode.measure, episode.value, episode.threshold)}{since}. "
        f"Set off by {episode.cause}, under the rule {episode.rule}.",
        quiet=True,
    )
    show_history(episode)
    for parts in parts_of(episode):
        frame = pd.DataFrame(parts.largest, columns=["name", parts.unit or "value"])
        page.show_table(frame, title=parts.meaning, formats={frame.columns[1]: parts.number_format})
    if episode.analysis in registry.NAMES:
        page.link(episode.analysis, "Open the analysis", dataset=episode.dataset)


def show_history(episode: Episode) -> None:
    rule = book.rules.get(episode.rule)
    points = measured_series(rule, page.published(), episode) if rule else []
    if len(points) > 1:
        values, span = [point[:2] for point in points], (episode.first_period, episode.period)
        page.show(beyond_threshold(values, episode.threshold, span, unit_of(episode), CHART_HEIGHT))


def show_trail(alert: Alert) -> None:
    page.heading("What has been done")
    with st.container(gap="xsmall"):
        for moment, words in trail(alert):
            page.text(f"{moment:%Y-%m-%d %H:%M} UTC · {words}", quiet=True)
    if page.as_of():
        page.text("Clear the as-of date to acknowledge or comment.", quiet=True)
        return
    with st.form(f"remark-{alert.episode.id}", border=False):
        author = page.user() or st.text_input("Your name", key="author", max_chars=200).strip()
        key = f"words-{alert.episode.id}-{len(alert.remarks)}"  # a new, empty box after each
        words = st.text_area("Comment", key=key, max_chars=LONGEST_REMARK)
        with st.container(horizontal=True):
            seen = alert.acknowledgement is not None
            acknowledges = st.form_submit_button("Acknowledge", type="primary", disabled=seen)
            comments = st.form_submit_button("Add comment")
    if (acknowledges or comments) and not author:
        page.note("Give your name, for the record.", "warning")
    elif acknowledges or comments:
        ids = [alert.episode.id]
        remark(page.database(), ids, author, words, utc_now(), acknowledges=acknowledges)
        st.rerun()


def show_silences() -> None:
    with page.database().reading() as connection:
        silences = [asdict(silence) for silence in silences_at(connection, moment)]
    if silences:
        page.show_table(
            pd.DataFrame(silences).drop(columns="starts_at").rename(columns={"ends_at": "until"}),
            title="Silences",
            how_to_read="Messages about these are held back. “monitor alerts unsilence” ends one.",
        )


page.title("Alerts", "What is beyond its threshold, who is behind it, and who has seen it.")
moment, book = page.as_of() or utc_now(), rulebook(page.settings())
everything = alerts_at(page.database(), page.as_of())
if not (everything or page.published().runs):
    page.stop_empty()
for problem in [] if page.as_of() else [*book.faults.values(), *delivery_problems(page.database())]:
    page.note(problem, "warning")
firing, pending, resolved = (
    [alert for alert in everything if alert.episode.state == state] for state in STATES
)
page.show_stats(
    [
        page.Stat("Firing", str(len(firing))),
        page.Stat("Not acknowledged", str(sum(not alert.acknowledgement for alert in firing))),
        page.Stat("Pending", str(len(pending))),
        page.Stat("Resolved", str(len(resolved))),
    ]
)
if everything:  # one alert comes first, since a link in a message leads here
    by_id = {alert.episode.id: alert for alert in everything}
    chosen = page.choose(
        "Alert", list(by_id), key="alert", names=lambda key: name_of(by_id[key].episode), width=640
    )
    left, right = st.columns([2, 1], gap="large")
    with left:
        show_alert(by_id[chosen])
    with right:
        show_trail(by_id[chosen])
show_list(firing, "Firing", "The gravest first.")
show_list(pending, "Pending", "Beyond a threshold, but not yet for as long as the rule asks.")
show_silences()
show_list(sorted(resolved, key=lambda each: each.episode.changed_at)[::-1], "Resolved")
