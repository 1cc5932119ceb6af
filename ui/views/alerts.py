"""Alerts: what fires, what is behind it, and who has seen it."""

from collections import Counter
from dataclasses import asdict
from textwrap import shorten

import pandas as pd
import streamlit as st

from monitor import page
from monitor.alerts.checks import CheckResult, days_overdue
from monitor.alerts.listing import (
    LONGEST_REMARK,
    STATES,
    Alert,
    alerts_at,
    by_importance,
    delivery_problems,
    parts_of,
    remark,
    trail,
    unit_of,
)
from monitor.alerts.notices import circumstances
from monitor.alerts.rules import HELD, OVERDUE, indicator_of, rulebook, scale_of
from monitor.alerts.series import measured_series
from monitor.analyses import registry
from monitor.charts.alerts import beyond_threshold
from monitor.core.clock import utc_now
from monitor.core.users import Action
from monitor.core.words import counted
from monitor.errors import MonitorError
from monitor.store.alerts import Episode, silences_at

CHART_HEIGHT = 200
OPENING_LENGTH = 36


def names_of(episodes: list[Episode]) -> dict[int, str]:
    """Like alerts are told apart by their readings, since a subject may be only a bank's id."""
    alike = Counter((episode.rule, episode.dataset, episode.period) for episode in episodes)
    names = {}
    for episode in episodes:
        parts = [
            str(episode.id),
            episode.title,
            ", ".join(filter(None, (episode.dataset, episode.period))),
        ]
        if alike[episode.rule, episode.dataset, episode.period] > 1:
            parts.append(shorten(episode.reading, OPENING_LENGTH, placeholder=" …"))
        names[episode.id] = " · ".join(parts)
    return names


def finding(firing: list[Alert], overdue: list[CheckResult]) -> str:
    late = f" Data is overdue for {counted(len(overdue), 'dataset')}." if overdue else ""
    if not firing:
        return f"No alert is firing{' on the data that has arrived' if overdue else ''}.{late}"
    first = firing[0].episode
    where = f" ({first.dataset})" if first.dataset else ""
    if len(firing) == 1:
        return f"One alert is firing: “{first.title}”{where}.{late}"
    return f"{len(firing):,} alerts are firing, and the first is “{first.title}”{where}.{late}"


def show_list(alerts: list[Alert], title: str, how_to_read: str = "") -> None:
    rows = [
        {"alert": names[alert.episode.id], "handling": alert.handling}
        | page.fields_of(alert.episode, "severity", "kind", "subject")
        for alert in alerts
    ]
    if rows:
        page.show_table(pd.DataFrame(rows), title=title, how_to_read=how_to_read, wrapped="alert")


def show_overdue(checks: list[CheckResult]) -> None:
    handling = {
        (alert.episode.dataset, alert.episode.subject): f"{alert.episode.id}, {alert.handling}"
        for alert in everything
        if (alert.episode.indicator, alert.episode.state) == (OVERDUE, "firing")
    }
    rows = [
        {
            "data": f"{registry.analysis(subject).data_noun} ({dataset})",
            "data through": point.period,
            "more was due by": point.label,
            "alert": handling.get((dataset, subject), "none had been raised"),
        }
        for dataset, subject, point in checks
    ]
    if rows:
        how_to_read = "The other alerts on these datasets may no longer describe today."
        page.show_table(pd.DataFrame(rows), title="Overdue data", how_to_read=how_to_read)


def show_alert(alert: Alert) -> None:
    episode = alert.episode
    page.heading(episode.title)
    page.text(f"{episode.reading} {episode.ending}")
    page.text(
        f"{episode.severity.capitalize()}, {episode.state}, under the rule {episode.rule}. "
        f"{circumstances(episode)}",
        quiet=True,
    )
    if episode.record:
        page.note(episode.record)
    show_history(episode)
    for parts in parts_of(episode):
        behind = [part for part in episode.behind if part.indicator == parts.indicator]
        frame = pd.DataFrame(parts.written, columns=["name", indicator_of(parts.indicator).unit])
        page.show_table(frame.assign(id=[part.part for part in behind]), title=parts.meaning)
    page.show_reviews_behind(episode)
    if (episode.analysis, episode.dataset) in page.published().runs:
        page.link(episode.analysis, "Open the analysis", dataset=episode.dataset)
    elif episode.indicator == HELD:
        load = episode.subject.removeprefix("load ")
        page.link("data", "Open the load", section="Loads", load=load)


def show_history(episode: Episode) -> None:
    rule = book.rules.get(episode.rule)
    # A rule that has changed since would show another series against this alert's threshold.
    if rule is None or (rule.indicator, rule.measured) != (episode.indicator, episode.measure):
        return
    if len(points := measured_series(rule, page.published(), episode, moment)) > 1:
        values, span = [point[:2] for point in points], (episode.first_period, episode.period)
        factor, _ = scale_of(episode.indicator, episode.measure)
        page.show(
            beyond_threshold(
                values, episode.threshold, span, unit_of(episode), CHART_HEIGHT, factor
            )
        )


def show_trail(alert: Alert) -> None:
    page.heading("What has been done")
    with st.container(gap="xsmall"):
        for moment, words in trail(alert):
            page.text(f"{moment:%Y-%m-%d %H:%M} UTC · {words}", quiet=True)
    if page.as_of():
        page.text("Clear the as-of date to acknowledge or comment.", quiet=True)
        return
    # The box is emptied by this reader's own comments alone, so that no one else's loses a draft.
    sent = st.session_state.setdefault(f"sent-{alert.episode.id}", 0)
    with st.form(f"remark-{alert.episode.id}", border=False, enter_to_submit=False):
        author = page.ask_name()
        key = f"words-{alert.episode.id}-{sent}"
        words = st.text_area("Comment", key=key, max_chars=LONGEST_REMARK)
        with st.container(horizontal=True):
            acknowledges = st.form_submit_button("Acknowledge", type="primary")
            comments = st.form_submit_button("Add comment")

    def save() -> None:
        ids = [alert.episode.id]
        remark(page.database(), ids, author, words, utc_now(), acknowledges=acknowledges)
        st.session_state[f"sent-{alert.episode.id}"] = sent + 1

    if acknowledges:
        question = f"Acknowledge alert {names[alert.episode.id]}? That cannot be taken back."
        page.confirm(Action.ACKNOWLEDGE, author, question, save)
    elif comments:
        try:
            save()
        except MonitorError as error:
            page.note(str(error), "warning")
        else:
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
by_id = {alert.episode.id: alert for alert in alerts_at(page.database(), page.as_of())}
in_order = by_importance([alert.episode for alert in by_id.values()])
in_order.sort(key=lambda episode: STATES.index(episode.state))
everything, names = [by_id[episode.id] for episode in in_order], names_of(in_order)
if not (everything or page.published().runs):
    page.stop_empty()
for problem in [] if page.as_of() else [*book.faults.values(), *delivery_problems(page.database())]:
    page.note(problem, "warning")
firing, pending, resolved = (
    [alert for alert in everything if alert.episode.state == state] for state in STATES
)
# By the day, as on the overview: an alert opens only when the rules are next evaluated.
due = days_overdue(page.published().runs.values(), page.today())
overdue = [check for check in due if check.point.value > 0]
firing = [alert for alert in firing if alert.episode.indicator != OVERDUE]
page.finding(finding(firing, overdue))
page.show_stats(
    [
        page.Stat("Firing", str(len(firing))),
        page.Stat("Not acknowledged", str(sum(not alert.acknowledgement for alert in firing))),
        page.Stat("Overdue datasets", str(len(overdue))),
        page.Stat("Pending", str(len(pending))),
    ]
)
if not everything and "alert" in st.query_params:
    page.note("The address asks for an alert, but none had been raised by this date.", "warning")
if everything:  # one alert comes first, since a link in a message leads here
    chosen = page.choose("Alert", names, key="alert", width=640, pin=True)
    left, right = st.columns([2, 1], gap="large")
    with left:
        show_alert(by_id[chosen])
    with right:
        show_trail(by_id[chosen])
show_list(firing, "Firing", "The gravest first, and then those on the newest data.")
show_list(pending, "Pending", "Beyond a threshold, but not yet for as long as the rule asks.")
show_overdue(overdue)
show_silences()
show_list(sorted(resolved, key=lambda alert: alert.episode.changed_at)[::-1], "Resolved")
