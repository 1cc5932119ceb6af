"""What each recipient is told: a notice is stored as JSON, posted, and laid out as mail."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cached_property
from math import isnan
from typing import TYPE_CHECKING

import sqlalchemy as sa

from monitor.alerts.listing import (
    Parts,
    against_threshold,
    by_importance,
    parts_of,
    silence_of,
    unit_of,
)
from monitor.alerts.rules import OVERDUE, OWN_INDICATORS, Rule, Rulebook
from monitor.alerts.series import measured_series
from monitor.core.jobs import log
from monitor.core.models import Frozen
from monitor.overview.messages import Overview
from monitor.settings import Settings
from monitor.store import alerts, outbox, runs
from monitor.store.alerts import Episode, News
from monitor.store.database import Database
from monitor.store.outbox import WEBHOOK, Message
from monitor.store.published import Published
from monitor.store.runs import Run

if TYPE_CHECKING:  # it loads NumPy, which an idle refresh does without
    from monitor.overview.masking import MaskedPublished

MOST_CHARTS = 6
MOST_POINTS = 60
NEWS_ORDER = ("fired", "passed", "ended")


class NoticeAlert(Frozen):
    id: int
    news: News
    rule: str
    title: str
    severity: str
    indicator: str
    dataset: str
    subject: str
    cause: str
    first_period: str
    period: str
    measure: str
    unit: str
    value: float | None  # None if it is withheld
    threshold: float
    reading: str
    ending: str
    run_id: int | None
    overdue: bool  # its dataset is, so the alert may not describe today
    behind: list[Parts]
    history: list[tuple[str, float]]  # only where there is a chart
    link: str
    kind: str = ""
    record: str = ""

    @property
    def is_own_check(self) -> bool:
        return self.indicator in OWN_INDICATORS

    @property
    def place(self) -> str:
        """Its dataset and period."""
        known = self.dataset or self.subject, self.period
        is_stale = self.overdue and not self.ending
        return ", ".join([*known, "when last measured"] if is_stale else known)

    @property
    def group(self) -> tuple[str, str, str]:
        return self.news, self.rule, "" if self.is_own_check else self.dataset


def circumstances(alert: Episode | NoticeAlert) -> str:
    """How far beyond its threshold an alert is, since when, and what set it off.

    A level's threshold of zero is left out. It marks a signal that is zero when all is quiet, and
    whose size the reading gives in better words.
    """
    said = []
    if alert.value is not None and (alert.measure, alert.threshold) != ("level", 0):
        said.append(against_threshold(alert.indicator, alert.measure, alert.value, alert.threshold))
    if alert.first_period != alert.period and alert.indicator not in OWN_INDICATORS:
        first, last = alert.first_period, alert.period
        said.append(
            f"It held from {first} to {last}" if alert.ending else f"It has held since {first}"
        )
    return ". ".join([*said, f"Set off by {alert.cause}."])


class NoticeReading(Frozen):
    title: str
    dataset: str
    period: str
    level: str


class Notice(Frozen):
    title: str
    made_at: datetime
    simulated: bool
    link: str
    preface: str = ""
    key_messages: list[str] = []  # noqa: RUF012
    alerts: list[NoticeAlert] = []  # noqa: RUF012  (pydantic copies defaults)
    readings: list[NoticeReading] = []  # noqa: RUF012

    def addressed_to(self, recipient: str) -> Message:
        return Message(
            recipient=recipient,
            title=self.title,
            form="notice",
            content=self.model_dump_json().encode(),
            episode_ids=[alert.id for alert in self.alerts],
        )


@dataclass(frozen=True)
class NoticeBuilder:
    settings: Settings
    published: Published
    rules: dict[str, Rule]
    now: datetime
    masked: "MaskedPublished | None" = None  # for those who are not to learn of any one bank

    def notice(
        self, news: Sequence[tuple[Episode, News]], first_loads: Sequence[Run], *, is_general: bool
    ) -> Notice:
        """The notice of some news.

        Those who hear of only some rules get no key messages, which name other banks too.
        """
        items = list(self._items(self._as_told(news)))
        datasets = ", ".join(dict.fromkeys(run.dataset for run in first_loads))
        preface = (
            f"Newly loaded: {datasets}. This is what holds at the end of the data; "
            "alerts that earlier periods would have raised are not sent."
        )
        return Notice(
            title=self._title(items, bool(first_loads)),
            made_at=self.now,
            simulated=self.settings.simulated,
            link=f"{self.settings.page_url}/alerts",
            preface=preface if first_loads else "",
            key_messages=self._key_messages if is_general else [],
            alerts=items,
            readings=self._readings(first_loads),
        )

    def _as_told(self, news: Sequence[tuple[Episode, News]]) -> Sequence[tuple[Episode, News]]:
        if self.masked is None:
            return news
        kinds = {kind: [episode for episode, what in news if what == kind] for _, kind in news}
        return [
            (episode, kind)
            for kind, episodes in kinds.items()
            for episode in self.masked.episodes(episodes)
        ]

    @cached_property
    def _overview(self) -> Overview:
        overview = Overview.of(self.published, self.now.date())
        return self.masked.overview(overview) if self.masked else overview

    @cached_property
    def _key_messages(self) -> list[str]:
        """The key messages; none if they fail, so that the alert still goes out."""
        try:
            return [str(message) for message in self._overview.key_messages()]
        except Exception as error:
            log.warning("The key messages could not be made: %s", error)
            return []

    def _title(self, items: Sequence[NoticeAlert], summary: bool) -> str:
        simulated = " (simulated)" if self.settings.simulated else ""
        return f"Systemic risk{simulated}: {'first summary. ' if summary else ''}{_gist(items)}"

    def _items(self, news: Sequence[tuple[Episode, News]]) -> Iterator[NoticeAlert]:
        """The alerts of a notice, in order.

        The first of each rule's new alerts on a dataset carries a chart, while charts last.
        """
        charted: set[tuple[str, str]] = set()
        news_of = {episode.id: what for episode, what in news}
        ordered = by_importance([episode for episode, _ in news])
        for episode in sorted(ordered, key=lambda episode: NEWS_ORDER.index(news_of[episode.id])):
            what = news_of[episode.id]
            group, points = (episode.rule, episode.dataset), []
            wanted = what == "fired" and group not in charted and len(charted) < MOST_CHARTS
            if wanted and not isnan(episode.value) and (rule := self.rules.get(episode.rule)):
                shown = self.masked or self.published
                points = measured_series(rule, shown, episode, self.now)[-MOST_POINTS:]
                charted |= {group} if points else set()
            yield self._item(episode, what, [(point.period, point.value) for point in points])

    def _item(self, episode: Episode, news: News, points: list[tuple[str, float]]) -> NoticeAlert:
        run = self.published.runs.get((episode.analysis, episode.dataset))
        copied = {
            name: value
            for name, value in asdict(episode).items()
            if name in NoticeAlert.model_fields
        }
        added = {
            "news": news,
            "value": None if isnan(episode.value) else episode.value,
            "overdue": bool(run and run.is_overdue(self.now.date())),
            "behind": parts_of(episode),
            "unit": unit_of(episode),
            "history": points,
            "link": f"{self.settings.page_url}/alerts?alert={episode.id}",
        }
        return NoticeAlert.model_validate(copied | added)

    def _readings(self, runs: Sequence[Run]) -> list[NoticeReading]:
        return [
            NoticeReading(
                title=reading.headline.title,
                dataset=reading.run.dataset,
                period=reading.latest.period,
                level=reading.level,
            )
            for reading in (self._overview.readings if runs else ())
            if reading.run in runs and not reading.headline.specialist
        ]


def _gist(items: Sequence[NoticeAlert]) -> str:
    """The first alert and a count of the others. Overdue data counts only if it is all the news."""
    if not items:
        return "No alert is open"
    first, *others = [item for item in items if item.indicator != OVERDUE] or items
    lead = {"fired": f"[{first.severity}]", "passed": "[came and went]"}.get(first.news, "[ended]")
    where = f" ({first.dataset})" if first.dataset else ""
    return f"{lead} {first.title}{where}" + (f", and {len(others):,} more" if others else "")


@dataclass
class NotificationPlan:
    news: dict[str, list[tuple[Episode, News]]] = field(default_factory=lambda: defaultdict(list))
    first_loads: list[Run] = field(default_factory=list)
    settled: list[int] = field(default_factory=list)  # the episodes whose news this deals with
    unaddressed: int = 0  # alerts that wait for someone to be told

    def __bool__(self) -> bool:
        return bool(self.settled or self.first_loads)


@dataclass(frozen=True)
class NotificationPlanner:
    """Decides who is told what.

    News that is silenced, or has no one to go to, stays news until that changes.
    """

    database: Database
    settings: Settings
    book: Rulebook
    now: datetime

    def plan(self, connection: sa.Connection) -> NotificationPlan:
        plan = NotificationPlan(first_loads=self._first_loads(connection))
        silences = alerts.silences_at(connection, self.now)
        for episode, news in alerts.unsent(connection):
            rule = self.book.rules.get(episode.rule)
            recipients = audience(self.settings, rule)
            if rule and rule.briefing_only:
                plan.settled.append(episode.id)
            elif silence_of(episode, silences):
                plan.settled += [episode.id] if episode.state == "resolved" else []
            elif recipients:
                plan.settled.append(episode.id)
                for recipient in recipients:
                    plan.news[recipient].append((episode, news))
            else:
                plan.unaddressed += 1
        return plan

    def queue(self, connection: sa.Connection, plan: NotificationPlan) -> None:
        from monitor.overview.masking import MaskedPublished

        published = Published(self.database, runs.in_force(connection).values())
        named = NoticeBuilder(self.settings, published, self.book.rules, self.now)
        masked = replace(named, masked=MaskedPublished(published))
        general = audience(self.settings)
        for recipient in sorted({*plan.news, *(general if plan.first_loads else [])}):
            is_general = recipient in general
            first_loads = plan.first_loads if is_general else []
            builder = named if gets_names(self.settings, recipient) else masked
            notice = builder.notice(plan.news[recipient], first_loads, is_general=is_general)
            outbox.queue(connection, notice.addressed_to(recipient), self.now)
        alerts.mark_sent(connection, plan.settled)
        alerts.mark_summarised(
            connection, ((run.analysis, run.dataset) for run in plan.first_loads)
        )

    def _first_loads(self, connection: sa.Connection) -> list[Run]:
        if not audience(self.settings):
            return []
        done = alerts.summarised(connection)
        in_force = runs.in_force(connection).items()
        return [run for key, run in in_force if run.data_through and key not in done]


def audience(settings: Settings, rule: Rule | None = None) -> list[str]:
    """Who hears of a rule's alerts, or with no rule, of a first load."""
    addresses = (rule and rule.recipients) or settings.mail_to
    mailed = distinct(addresses) if settings.smtp_url else []
    return [*mailed, WEBHOOK] if settings.webhook_url else mailed


def gets_names(settings: Settings, recipient: str) -> bool:
    """Whether an address, or the webhook, may hear of single banks."""
    patterns = settings.mail_to if settings.alert_names_to is None else settings.alert_names_to
    return any(fnmatchcase(recipient.lower(), pattern.lower()) for pattern in patterns)


def distinct(addresses: tuple[str, ...]) -> list[str]:
    """The addresses without repeats. Domains have no case, so two spellings are one."""
    parts = (address.rpartition("@") for address in addresses)
    return list(dict.fromkeys(f"{name}@{domain.lower()}" for name, _, domain in parts))
