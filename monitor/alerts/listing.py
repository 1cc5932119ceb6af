"""Alerts as people see and handle them, in the commands, the page and the briefing."""

import glob
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from itertools import groupby
from math import floor, log10
from operator import attrgetter
from typing import Any

from monitor.alerts.rules import (
    OVERDUE,
    OWN,
    SEVERITIES,
    in_unit,
    indicator_of,
    rulebook,
    rules_named,
    scale_of,
)
from monitor.analyses.contract import Unit
from monitor.core import periods
from monitor.core.clock import utc_now
from monitor.core.models import Frozen
from monitor.core.users import Action, User
from monitor.errors import MonitorError
from monitor.settings import Settings
from monitor.store import alerts, outbox
from monitor.store.actions import record_action
from monitor.store.alerts import Episode, Remark, Silence, add_remark
from monitor.store.database import Database
from monitor.store.outbox import Delivery

STATES = ("firing", "pending", "resolved")
LONGEST_REMARK = 10_000


@dataclass(frozen=True)
class Alert:
    episode: Episode
    remarks: list[Remark]
    silence: Silence | None
    deliveries: list[Delivery]

    @property
    def acknowledgement(self) -> Remark | None:
        return next((remark for remark in self.remarks if remark.acknowledges), None)

    @property
    def handling(self) -> str:
        """In a few words, who knows of it."""
        if self.acknowledgement:
            return f"acknowledged by {self.acknowledgement.author}"
        if self.silence:
            return f"silenced until {self.silence.ends_at:%Y-%m-%d %H:%M}"
        statuses = {delivery.status for delivery in self.deliveries}
        if self.episode.briefing_only and not statuses:
            return "briefing only"
        if "pending" in statuses:
            return "in the outbox"
        return "sent" if "delivered" in statuses else "not sent"

    def as_record(self) -> dict[str, Any]:
        return asdict(self.episode) | {
            "behind": [part._asdict() for part in self.episode.behind],
            "acknowledged": self.acknowledgement is not None,
            "handling": self.handling,
            "silenced_until": self.silence.ends_at if self.silence else None,
            "remarks": [asdict(remark) for remark in self.remarks],
            "deliveries": [asdict(delivery) for delivery in self.deliveries],
        }


def alerts_at(
    database: Database, as_of: datetime | None, now: datetime | None = None
) -> list[Alert]:
    """Every alert as it was, or is: firing, pending, resolved, the most urgent first.

    The present is no `as_of`, so that a clock which was set back hides nothing.
    """
    deliveries = defaultdict(list)
    with database.reading() as connection:
        episodes = alerts.all_episodes(connection, as_of)
        remarks = alerts.remarks_by_episode(connection, as_of)
        silences = alerts.silences_at(connection, as_of or now or utc_now())
        for delivery in outbox.all_deliveries(connection):
            if as_of is None or delivery.queued_at <= as_of:
                for episode_id in delivery.episode_ids:
                    deliveries[episode_id].append(delivery)
    return [
        Alert(
            episode,
            remarks.get(episode.id, []),
            silence_of(episode, silences),
            deliveries[episode.id],
        )
        for episode in sorted(
            episodes, key=lambda episode: (STATES.index(episode.state), by_urgency(episode))
        )
    ]


def firing_at(
    database: Database, as_of: datetime | None, now: datetime | None = None
) -> list[Alert]:
    return [alert for alert in alerts_at(database, as_of, now) if alert.episode.state == "firing"]


def silence_of(episode: Episode, silences: list[Silence]) -> Silence | None:
    covering = (silence for silence in silences if silence.covers(episode))
    return max(covering, key=lambda silence: silence.ends_at, default=None)


def by_urgency(episode: Episode) -> tuple[object, ...]:
    """A sorting key that keeps a rule's alerts on one dataset together, the furthest out first."""
    excess = abs(episode.value - episode.threshold)
    return *_gravity(episode), episode.rule, episode.dataset, -excess, episode.subject


def by_importance(episodes: Sequence[Episode]) -> list[Episode]:
    """The order in which people are told: of equal alerts, those on the newest data first."""
    newest: dict[tuple[str, str], int] = defaultdict(int)
    for episode in (episode for episode in episodes if episode.analysis != OWN):
        key = episode.rule, episode.dataset
        newest[key] = max(newest[key], periods.last_day(episode.period).toordinal())
    return sorted(
        episodes,
        key=lambda episode: (
            _gravity(episode),
            episode.briefing_only,
            -newest[episode.rule, episode.dataset],
            by_urgency(episode),
        ),
    )


def _gravity(episode: Episode) -> tuple[bool, int, bool, bool]:
    """A sorting key by severity. Overdue data comes last, since there is often much of it."""
    severity, is_own = SEVERITIES.index(episode.severity), episode.analysis == OWN
    return episode.indicator == OVERDUE, severity, is_own, episode.kind != "warns"


def against_threshold(indicator: str, measure: str, value: float, threshold: float) -> str:
    """A value beside its threshold, with as many digits as it takes to tell them apart."""
    side = "above" if value > threshold else "below"
    written = partial(in_unit, indicator, measure)
    digits = next((n for n in range(3, 15) if written(value, n) != written(threshold, n)), 15)
    level, limit = written(value, digits), written(threshold, 12)
    return f"{measure.capitalize()} {level}, {side} the threshold of {limit}"


def open_alerts(database: Database, now: datetime) -> list[dict[str, Any]]:
    """A line for each rule and dataset that fires, led by its most urgent alert."""
    lines = []
    for _, group in groupby(
        firing_at(database, None, now), lambda alert: (alert.episode.rule, alert.episode.dataset)
    ):
        first, *others = group
        shown = ("id", "severity", "rule", "dataset", "subject", "period")
        line = {name: getattr(first.episode, name) for name in shown}
        lines.append(line | {"more_subjects": len(others), "handling": first.handling})
    return lines


def delivery_problems(database: Database) -> list[str]:
    """Why messages are still waiting, once for each recipient."""
    with database.reading() as connection:
        return describe_failures(
            [delivery for delivery in outbox.pending(connection) if delivery.problem]
        )


def describe_failures(failed: list[Delivery]) -> list[str]:
    """A sentence for each recipient whose messages could not be delivered."""
    by_recipient = defaultdict(list)
    for delivery in failed:
        by_recipient[delivery.recipient].append(delivery)
    return [
        f"Delivery to {recipient}: {deliveries[-1].problem} "
        f"({len(deliveries)} message{'s wait' if len(deliveries) > 1 else ' waits'} in the outbox)."
        for recipient, deliveries in by_recipient.items()
    ]


class Parts(Frozen):
    """The banks or drivers behind an alert, by one indicator."""

    meaning: str
    unit: str
    largest: list[tuple[str, float]]
    indicator: str = ""

    @property
    def written(self) -> list[tuple[str, str]]:
        """Each name and value. Plain numbers all get three digits of the largest."""
        if (unit := indicator_of(self.indicator).shown_as) in (Unit.PERCENT, Unit.POINTS):
            largest = 100 * max(abs(value) for _, value in self.largest)
            decimals = max(1, 1 - floor(log10(largest))) if largest < 100 else 0
            return [(name, unit.level(value, decimals)) for name, value in self.largest]
        largest = max(abs(value) for _, value in self.largest)
        decimals = max(0, 2 - floor(log10(largest)))
        return [(name, Unit.NUMBER.change(value, decimals)) for name, value in self.largest]


def parts_of(episode: Episode) -> list[Parts]:
    """What is behind an alert, under the meaning of each indicator."""
    return [
        Parts(
            meaning=indicator_of(name).meaning.rstrip("."),
            unit="" if scale_of(name, "level")[1] else indicator_of(name).unit,
            indicator=name,
            largest=[(part.name, part.value) for part in parts],
        )
        for name, parts in groupby(episode.behind, attrgetter("indicator"))
    ]


def unit_of(episode: Episode) -> str:
    if suffix := scale_of(episode.indicator, episode.measure)[1]:
        return suffix.strip()
    declared_unit = indicator_of(episode.indicator).unit if episode.measure == "level" else ""
    return declared_unit or episode.measure


def get_alerts(database: Database, alert_ids: Sequence[int], now: datetime) -> list[Alert]:
    by_id = {alert.episode.id: alert for alert in alerts_at(database, None, now)}
    if missing := [alert_id for alert_id in alert_ids if alert_id not in by_id]:
        raise MonitorError(f"There is no alert {missing[0]}: see `monitor alerts list --all`.")
    return [by_id[alert_id] for alert_id in alert_ids]


def remark(
    database: Database,
    alert_ids: Sequence[int],
    author: User,
    words: str,
    now: datetime,
    *,
    acknowledges: bool,
) -> None:
    """Comment on some alerts, or acknowledge them. If one does not exist, change none."""
    if not (acknowledges or words.strip()):
        raise MonitorError("The comment is empty.")
    if len(words) > LONGEST_REMARK:
        raise MonitorError(f"A comment holds at most {LONGEST_REMARK:,} characters.")
    said = Remark(made_at=now, author=author.name, acknowledges=acknowledges, words=words.strip())
    get_alerts(database, alert_ids, now)
    with database.writing() as connection:
        action = Action.ACKNOWLEDGE if acknowledges else Action.COMMENT
        record_action(connection, author, action, f"alert {', '.join(map(str, alert_ids))}", now)
        add_remark(connection, alert_ids, said)


def scope_of(
    database: Database, settings: Settings, target: str, now: datetime
) -> tuple[str, str, str]:
    """Globs of the rule, dataset and subject that an alert's id or a rule's name means."""
    if target.isdecimal():
        episode = get_alerts(database, [int(target)], now)[0].episode
        return episode.rule, glob.escape(episode.dataset), glob.escape(episode.subject)
    rules_named(rulebook(settings).rules, target)
    return target, "*", "*"


def alert_details(alert: Alert) -> Iterator[tuple[str, str]]:
    """Everything about an alert, as (what, words) lines."""
    episode = alert.episode
    yield episode.severity, episode.title
    yield "state", f"{episode.state}, {alert.handling}. {episode.ending}"
    yield "series", " ".join(filter(None, (episode.indicator, episode.dataset, episode.subject)))
    yield "periods", " to ".join(dict.fromkeys((episode.first_period, episode.period)))
    yield "reading", episode.reading
    yield (
        "value",
        against_threshold(episode.indicator, episode.measure, episode.value, episode.threshold),
    )
    if episode.record:
        yield "worth", episode.record
    yield "set off by", f"{episode.cause}, under the rule {episode.rule}"
    for parts in parts_of(episode):
        largest = "; ".join(f"{name} {value}" for name, value in parts.written)
        yield "behind it", f"{parts.meaning}: {largest}"
    yield from ((f"{moment:%Y-%m-%d %H:%M}", words) for moment, words in trail(alert))


def trail(alert: Alert) -> list[tuple[datetime, str]]:
    """What has happened to an alert, oldest first."""
    episode = alert.episode
    steps = [(episode.fired_at, "Fired.")] if episode.fired_at else []
    if episode.state == "resolved":
        steps.append((episode.changed_at, f"Resolved. {episode.ending}"))
    for delivery in alert.deliveries:
        words = f"Message to {delivery.recipient}: {delivery.status}. {delivery.problem}"
        steps.append((delivery.attempted_at or delivery.queued_at, words.strip()))
    for said in alert.remarks:
        verb = "acknowledged it" if said.acknowledges else "wrote"
        quoted = f": {said.words}" if said.words else ""
        steps.append((said.made_at, f"{said.author} {verb}{quoted}"))
    return sorted(steps, key=lambda step: step[0])
