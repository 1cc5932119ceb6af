"""Alerts as people see them: in `monitor status`, `monitor alerts`, the page and the briefing."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

from monitor.alerts.rules import OWN, SEVERITIES
from monitor.core.clock import utc_now
from monitor.store import alerts, outbox
from monitor.store.alerts import Episode, Remark, Silence
from monitor.store.database import Database
from monitor.store.outbox import Delivery

STATES = ("firing", "pending", "resolved")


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
    """Every alert as it stood, or stands: firing, pending, resolved, the most urgent first.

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
        Alert(each, remarks.get(each.id, []), silence_of(each, silences), deliveries[each.id])
        for each in sorted(episodes, key=lambda each: (STATES.index(each.state), by_urgency(each)))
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
    gravity, own = SEVERITIES.index(episode.severity), episode.analysis == OWN
    excess = abs(episode.value - episode.threshold)
    return gravity, own, episode.rule, episode.dataset, -excess, episode.subject


def against_threshold(measure: str, value: float, threshold: float) -> str:
    """With as many digits as it takes to tell the two numbers apart."""
    digits = next(
        count for count in range(3, 18) if f"{value:.{count}g}" != f"{threshold:.{count}g}"
    )
    shown = float(f"{value:.{max(digits, len(f'{abs(value):.0f}'))}g}")
    side = "above" if value > threshold else "below"
    return f"{measure.capitalize()} {shown:,.15g}, {side} the threshold of {threshold:,.15g}"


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
        return waiting([each for each in outbox.pending(connection) if each.problem])


def waiting(failed: list[Delivery]) -> list[str]:
    by_recipient = defaultdict(list)
    for delivery in failed:
        by_recipient[delivery.recipient].append(delivery)
    return [
        f"Delivery to {recipient}: {own[-1].problem} "
        f"({len(own)} message{'s wait' if len(own) > 1 else ' waits'} in the outbox)."
        for recipient, own in by_recipient.items()
    ]
