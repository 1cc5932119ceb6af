"""Alerts' episodes, how far each rule has been evaluated, and acknowledgements and silences."""

import glob
import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple, Self

import sqlalchemy as sa

from monitor.errors import MonitorError
from monitor.store.alert_schema import (
    checkpoints,
    episodes,
    records,
    remarks,
    silences,
    summaries,
    versions,
)
from monitor.store.published import Part as Part
from monitor.store.schema import loads

State = Literal["pending", "firing", "resolved"]
# "passed" is an episode that fired and ended before anyone had been sent.
News = Literal["", "fired", "ended", "passed"]


@dataclass(frozen=True, kw_only=True)
class Episode:
    """One unbroken stay of a series beyond a rule's threshold, as it was at `changed_at`."""

    id: int = 0  # until it is stored
    rule: str
    dataset: str
    subject: str
    indicator: str
    title: str
    severity: str
    state: State
    cause: str  # what set it off
    first_period: str
    period: str  # the last one beyond the threshold, to which the value and the reading belong
    value: float
    threshold: float
    measure: str
    reading: str
    behind: tuple[Part, ...] = ()
    ending: str = ""
    kind: str = ""  # "describes" or "warns"; empty for the monitor's own checks
    record: str = ""  # the kind and the rule's record, in one sentence
    briefing_only: bool = False
    run_id: int | None
    changed_at: datetime
    fired_at: datetime | None

    @property
    def is_above(self) -> bool:
        return self.value > self.threshold

    @property
    def analysis(self) -> str:
        return self.indicator.partition(".")[0]

    def resolved(self, ending: str, moment: datetime) -> Self:
        latest = max(moment, self.changed_at)
        return replace(self, state="resolved", ending=ending, changed_at=latest)


class Checkpoint(NamedTuple):
    """What a rule was last evaluated on."""

    rule: str
    analysis: str
    dataset: str
    rule_digest: str
    defaults_digest: str  # of the rules that the software came with
    run_id: int | None
    # In place of a run, for a rule on a loaded series.
    input_version: str = ""
    data_through: str | None = None


def save(connection: sa.Connection, episode: Episode, not_sent: Collection[News] = ()) -> None:
    """Store a change. A firing or an ending becomes news, unless it is of a sort `not_sent`."""
    news = _news(connection, episode)
    row = {"is_open": episode.state != "resolved", "news": "" if news in not_sent else news}
    if episode_id := episode.id:
        connection.execute(episodes.update().where(episodes.c.id == episode_id), row)
    else:
        added = connection.execute(episodes.insert().returning(episodes.c.id), row)
        episode_id = added.scalar_one()
    version = asdict(episode) | {"episode_id": episode_id}
    del version["id"]
    connection.execute(versions.insert(), version)


def _news(connection: sa.Connection, episode: Episode) -> News:
    if episode.fired_at is None:
        return ""
    stored = _select(connection, episodes.c.id == episode.id) if episode.id else []
    sent = any(before.state == "firing" and not news for before, news in stored)
    if episode.state == "firing":
        return "" if sent else "fired"
    return "ended" if sent else "passed"


def open_episodes(connection: sa.Connection) -> list[Episode]:
    return [episode for episode, _ in _select(connection, episodes.c.is_open == sa.true())]


def all_episodes(connection: sa.Connection, moment: datetime | None = None) -> list[Episode]:
    """Oldest first, each as it stood at a moment or stands now."""
    return [episode for episode, _ in _select(connection, sa.true(), moment)]


def unsent(connection: sa.Connection) -> list[tuple[Episode, News]]:
    return _select(connection, episodes.c.news.in_(("fired", "ended", "passed")))


def mark_sent(connection: sa.Connection, episode_ids: Iterable[int]) -> None:
    if rows := [{"sent": episode_id} for episode_id in episode_ids]:
        change = episodes.update().where(episodes.c.id == sa.bindparam("sent"))
        connection.execute(change.values(news=""), rows)


def list_checkpoints(connection: sa.Connection) -> dict[tuple[str, str, str], Checkpoint]:
    stored = map(
        Checkpoint._make, connection.execute(sa.select(*checkpoints.c[Checkpoint._fields]))
    )
    return {checkpoint[:3]: checkpoint for checkpoint in stored}


def replace_checkpoints(connection: sa.Connection, new: Iterable[Checkpoint]) -> None:
    connection.execute(checkpoints.delete())
    if rows := [checkpoint._asdict() for checkpoint in new]:
        connection.execute(checkpoints.insert(), rows)


def summarised(connection: sa.Connection) -> set[tuple[str, str]]:
    return {(row.analysis, row.dataset) for row in connection.execute(sa.select(summaries))}


def mark_summarised(connection: sa.Connection, keys: Iterable[tuple[str, str]]) -> None:
    for analysis, dataset in keys:
        connection.execute(summaries.insert().values(analysis=analysis, dataset=dataset))


def _select(
    connection: sa.Connection, condition: sa.ColumnElement[bool], moment: datetime | None = None
) -> list[tuple[Episode, News]]:
    other_versions = versions.alias()
    latest = sa.select(sa.func.max(other_versions.c.id)).where(
        other_versions.c.episode_id == episodes.c.id
    )
    if moment is not None:
        latest = latest.where(other_versions.c.changed_at <= moment)
    described = [column for column in versions.c if column.name not in ("id", "episode_id")]
    query = (
        sa.select(episodes.c.news, episodes.c.id, *described)
        .join_from(
            episodes, versions, versions.c.id == latest.correlate(episodes).scalar_subquery()
        )
        .where(condition)
        .order_by(episodes.c.id)
    )
    episodes_with_news = []
    for row in map(dict, connection.execute(query).mappings()):
        news, row["behind"] = row.pop("news"), tuple(map(Part._make, row["behind"]))
        episodes_with_news.append((Episode(**row), news))
    return episodes_with_news


@dataclass(frozen=True, kw_only=True)
class Remark:
    made_at: datetime
    author: str
    acknowledges: bool
    words: str


@dataclass(frozen=True, kw_only=True)
class Silence:
    """Holds back messages. `rule`, `dataset` and `subject` are globs."""

    id: int = 0  # until it is stored
    rule: str
    dataset: str
    subject: str
    starts_at: datetime
    ends_at: datetime
    author: str
    reason: str

    def covers(self, episode: Episode) -> bool:
        names = ("rule", "dataset", "subject")
        return all(fnmatchcase(getattr(episode, name), getattr(self, name)) for name in names)


def add_remark(connection: sa.Connection, episode_ids: Iterable[int], remark: Remark) -> None:
    rows = [
        asdict(remark) | {"episode_id": episode_id} for episode_id in dict.fromkeys(episode_ids)
    ]
    connection.execute(remarks.insert(), rows)


def remarks_by_episode(
    connection: sa.Connection, as_of: datetime | None
) -> dict[int, list[Remark]]:
    query = sa.select(remarks).order_by(remarks.c.id)
    if as_of is not None:
        query = query.where(remarks.c.made_at <= as_of)
    remarks_of = defaultdict(list)
    for row in map(dict, connection.execute(query).mappings()):
        del row["id"]
        remarks_of[row.pop("episode_id")].append(Remark(**row))
    return remarks_of


def add_silence(connection: sa.Connection, silence: Silence) -> int:
    row = {name: value for name, value in asdict(silence).items() if name != "id"}
    added: int = connection.execute(silences.insert().returning(silences.c.id), row).scalar_one()
    return added


def lift_silence(connection: sa.Connection, silence_id: int, now: datetime) -> None:
    if silence_id not in (silence.id for silence in silences_at(connection, now)):
        raise MonitorError(
            f"No silence {silence_id} is in force. `monitor alerts list` shows those that are."
        )
    connection.execute(silences.update().where(silences.c.id == silence_id).values(ends_at=now))


def silences_at(connection: sa.Connection, moment: datetime) -> list[Silence]:
    query = sa.select(silences).where(silences.c.starts_at <= moment, silences.c.ends_at > moment)
    return [Silence(**row) for row in connection.execute(query.order_by("id")).mappings()]


def rename_dataset(
    connection: sa.Connection, analyses: Collection[str], old: str, new: str, now: datetime
) -> None:
    """Move some analyses' alerts, silences and rules' records to a dataset's new name.

    Call it once the loads have the new name. Other kinds of data may keep the old one.
    """
    held = sa.select("load " + sa.cast(loads.c.id, sa.Text)).where(loads.c.dataset == new)
    # The monitor's own checks name the analysis, or the load, in their subject.
    is_own = versions.c.indicator.startswith("monitor.")
    about = sa.case((is_own, versions.c.subject + "."), else_=versions.c.indicator)
    concerned = sa.or_(
        is_own & versions.c.subject.in_(held), *(about.startswith(f"{name}.") for name in analyses)
    )
    connection.execute(
        versions.update().where(versions.c.dataset == old, concerned), {"dataset": new}
    )
    for silence in silences_at(connection, now):
        if fnmatchcase(old, silence.dataset) and not fnmatchcase(new, silence.dataset):
            add_silence(connection, replace(silence, dataset=glob.escape(new)))
    for row in connection.execute(sa.select(records).where(records.c.dataset == old)).all():
        if (record := json.loads(row.record))["analysis"] in analyses:
            renamed = {"dataset": new, "record": json.dumps(record | {"dataset": new})}
            connection.execute(records.update().where(records.c.id == row.id), renamed)
