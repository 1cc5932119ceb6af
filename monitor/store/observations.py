"""Observations, the unit that a file restates, and the scope of them that a run reads."""

import gc
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import blake2b
from typing import NamedTuple, Self

import sqlalchemy as sa

from monitor.core.words import first_few
from monitor.kinds import SERIES_POOL, Kind
from monitor.store.schema import observations

Key = tuple[str, str]
ROWS_SAMPLED = 1000

_as_double, _as_integer = struct.Struct("<d").pack, struct.Struct(">q").unpack
_new_hash = blake2b(digest_size=8).copy  # which is quicker than its constructor


class Observation(NamedTuple):
    """A series value, a balance sheet, a lender's book, or returns of a ticker within a year."""

    subject: str
    period: str
    value: float | None
    label: str
    detail: bytes
    digest: int | None  # of all the above; None says that there is no such observation any more

    @classmethod
    def of(
        cls,
        subject: str,
        period: str,
        value: float | None = None,
        label: str = "",
        detail: bytes = b"",
    ) -> Self:
        number = b""
        if value is not None:
            number = _as_double(value := value + 0.0)  # SQLite does not keep a negative zero
        hashed = _new_hash()
        hashed.update(f"{subject}\0{period}\0{label}\0".encode() + number + detail)
        (digest,) = _as_integer(hashed.digest())
        # Not through the constructor, which would take a third of a large load's time here.
        return tuple.__new__(cls, (subject, period, value, label, detail, digest))

    @classmethod
    def withdrawal(cls, subject: str, period: str) -> Self:
        return cls(subject, period, None, "", b"", None)

    @property
    def key(self) -> Key:
        return self.subject, self.period


@contextmanager
def in_bulk() -> Iterator[None]:
    """Pause the search for cycles, which would go through a million observations many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass
class Tally:
    added: int = 0
    revised: int = 0
    withdrawn: int = 0
    completed: int = 0  # given further items, with nothing revised
    unchanged: int = 0
    revised_subjects: set[str] = field(default_factory=set)

    def revise(self, subject: str, count: int = 1) -> None:
        self.revised += count
        if count:
            self.revised_subjects.add(subject)

    def withdraw(self, subject: str, count: int = 1) -> None:
        self.withdrawn += count
        if count:
            self.revised_subjects.add(subject)

    def add_changes(self, other: "Tally") -> None:
        self.added += other.added
        self.revised += other.revised
        self.withdrawn += other.withdrawn
        self.revised_subjects |= other.revised_subjects

    def __str__(self) -> str:
        names = ("added", "revised", "withdrawn", "completed", "unchanged")
        counts = {name: getattr(self, name) for name in names}
        said = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        revised = sorted(self.revised_subjects)
        restated = f" (restated: {first_few(revised, 5)})" if revised else ""
        return (said or "no change") + restated


@dataclass(frozen=True, kw_only=True)
class Scope:
    dataset: str
    kinds: tuple[Kind, ...]
    series: tuple[str, ...] = ()
    awaited_series: tuple[str, ...] = ()
    known_at: datetime
    # Later loads may be back-dated. Leaving them out keeps a scope the same for ever.
    last_load_id: int

    def selects(self, kind: Kind) -> sa.ColumnElement[bool]:
        """Every version in scope, superseded ones too."""
        columns = observations.c
        owned = columns.dataset == self.dataset
        if kind is Kind.SERIES:
            owned = (columns.dataset == SERIES_POOL) & columns.subject.in_(self.series)
        known = (columns.known_from <= self.known_at) & (columns.load_id <= self.last_load_id)
        return (columns.kind == kind.value) & owned & known

    def version(self, connection: sa.Connection) -> str:
        """A name for these inputs. Rows are only appended, so their count and last id are one."""
        summary = sa.select(sa.func.count(), sa.func.coalesce(sa.func.max(observations.c.id), 0))
        # Several analyses read one dataset's filings, which are counted once for each moment.
        moment = self.known_at, self.last_load_id
        if connection.info.get("counted at") != moment:
            connection.info.update({"counted at": moment, "counts": {}})
        counts, versions = connection.info["counts"], []
        for kind in self.kinds:
            if (key := (kind, self.series if kind is Kind.SERIES else self.dataset)) not in counts:
                counts[key] = connection.execute(summary.where(self.selects(kind))).one()
            versions.append("{}@{}".format(*counts[key]))
        return " ".join(versions)

    def by_kind(self, version: str) -> dict[Kind, str]:
        """Split a `version` that a run recorded, which spares counting its rows again."""
        return dict(zip(self.kinds, version.split(), strict=False))

    def size(self, connection: sa.Connection, version: str) -> float:
        """About how many bytes of detail are in scope, from a `version` and a sample of rows."""
        size = 0.0
        for kind, rows in self.by_kind(version).items():
            lengths = sa.select(sa.func.length(observations.c.detail)).where(self.selects(kind))
            sample = connection.scalars(lengths.limit(ROWS_SAMPLED)).all()
            size += sum(sample) / max(len(sample), 1) * int(rows.partition("@")[0])
        return size

    def has_data(self, connection: sa.Connection) -> bool:
        """Whether the leading input, such as a region's own survey, has been loaded."""
        leading = self.selects(self.kinds[0])
        if self.kinds[0] is Kind.SERIES:
            if not self.awaited_series:
                return True  # so that a run says what is missing
            leading &= observations.c.subject.in_(self.awaited_series)
        return bool(connection.scalar(sa.select(sa.exists().where(leading))))
