"""What the command line and the page do with an alert."""

import getpass
import glob
from collections.abc import Iterator, Sequence
from datetime import datetime

from monitor.alerts.listing import Alert, against_threshold, alerts_at
from monitor.alerts.notices import parts_of
from monitor.alerts.rules import matching, rulebook
from monitor.errors import MonitorError
from monitor.settings import Settings
from monitor.store.alerts import Remark, add_remark
from monitor.store.database import Database

LONGEST_REMARK = 10_000


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        raise MonitorError("Your login has no name: say who you are with --by.") from None


def get_alerts(database: Database, alert_ids: Sequence[int], now: datetime) -> list[Alert]:
    found = {alert.episode.id: alert for alert in alerts_at(database, None, now)}
    if missing := [each for each in alert_ids if each not in found]:
        raise MonitorError(f"There is no alert {missing[0]}: see `monitor alerts list --all`.")
    return [found[each] for each in alert_ids]


def remark(
    database: Database,
    alert_ids: Sequence[int],
    author: str,
    words: str,
    now: datetime,
    *,
    acknowledges: bool,
) -> None:
    """On all of the alerts, or if one does not exist, on none."""
    if not (acknowledges or words.strip()):
        raise MonitorError("The comment is empty.")
    if len(words) > LONGEST_REMARK:
        raise MonitorError(f"A comment holds at most {LONGEST_REMARK:,} characters.")
    said = Remark(made_at=now, author=author, acknowledges=acknowledges, words=words.strip())
    get_alerts(database, alert_ids, now)
    with database.writing() as connection:
        add_remark(connection, alert_ids, said)


def scope_of(
    database: Database, settings: Settings, target: str, now: datetime
) -> tuple[str, str, str]:
    """Globs of the rule, dataset and subject that an alert's id or a rule's name stands for."""
    if target.isdecimal():
        episode = get_alerts(database, [int(target)], now)[0].episode
        return episode.rule, glob.escape(episode.dataset), glob.escape(episode.subject)
    matching(rulebook(settings).rules, target)
    return target, "*", "*"


def described(alert: Alert) -> Iterator[tuple[str, str]]:
    """Everything about an alert, as (what, words) lines."""
    episode = alert.episode
    yield episode.severity, episode.title
    yield "state", f"{episode.state}, {alert.handling}. {episode.ending}"
    yield "series", " ".join(filter(None, (episode.indicator, episode.dataset, episode.subject)))
    yield "periods", " to ".join(dict.fromkeys((episode.first_period, episode.period)))
    yield "reading", episode.reading
    yield "value", against_threshold(episode.measure, episode.value, episode.threshold)
    yield "set off by", f"{episode.cause}, under the rule {episode.rule}"
    for parts in parts_of(episode):
        largest = "; ".join(f"{name} {value:+.3g}" for name, value in parts.largest)
        yield "behind it", f"{parts.meaning}: {largest}"
    yield from ((f"{moment:%Y-%m-%d %H:%M}", words) for moment, words in trail(alert))


def trail(alert: Alert) -> list[tuple[datetime, str]]:
    """What has happened to an alert, oldest first."""
    episode = alert.episode
    steps = [(episode.fired_at, "Fired.")] if episode.fired_at else []
    if episode.state == "resolved":
        steps.append((episode.changed_at, f"Resolved. {episode.ending}"))
    for each in alert.deliveries:
        words = f"Message to {each.recipient}: {each.status}. {each.problem}"
        steps.append((each.attempted_at or each.queued_at, words.strip()))
    for said in alert.remarks:
        verb = "acknowledged it" if said.acknowledges else "wrote"
        steps.append((said.made_at, f"{said.author} {verb}{': ' * bool(said.words)}{said.words}"))
    return sorted(steps, key=lambda step: step[0])
