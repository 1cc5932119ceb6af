"""What all downloads share: local copies, their checks, and which series to ask for."""

import csv
import json
import os
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import quote

from monitor.analyses import registry
from monitor.core.jobs import JobReport, advance
from monitor.ingest.inbox import Batch
from monitor.ingest.publishers.client import (
    Client,
    DownloadError,
    IgnoredError,
    NotFoundError,
    OutageError,
    Query,
    whole_lines,
)
from monitor.kinds import SERIES_POOL, Kind
from monitor.settings import Settings
from monitor.sources.options import ReadOptions

Mark = dict[str, Any]
# Each series' name, and whether it is a failure that the publisher has no such series.
Wanted = dict[str, bool]

OUTAGES_IN_A_ROW = 2  # after which a publisher is left alone, or a silent one would take hours
AS_WRITTEN = ReadOptions()


@dataclass(frozen=True)
class Copy:
    path: Path
    asked: str  # what was asked for, and of whom: a copy of anything else is out of date

    def mark(self) -> Mark:
        """What was noted when the copy was made, such as its release; empty without a copy."""
        with suppress(OSError, ValueError):
            marks: dict[str, Mark] = json.loads(self._mark_path.read_bytes())
            return marks.get(self.asked, {}) if self.path.exists() else {}
        return {}

    def keep(self, content: bytes, mark: Mark, check: Callable[[Path], Mark] | None = None) -> None:
        """Save new content. `check` sees it before it replaces the old, and may add to the mark."""
        if self.path.exists() and self.path.read_bytes() == content:
            mark = self.mark() | mark
        else:
            staged = _stage(self.path, content)
            mark = mark | (check(staged) if check else {})
            staged.replace(self.path)
        _stage(self._mark_path, json.dumps({self.asked: mark}).encode()).replace(self._mark_path)

    def rows(self) -> list[list[str]]:
        """The rows below the header, of a copy that was written with `as_csv`."""
        with self.path.open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file))[1:]

    @property
    def _mark_path(self) -> Path:
        return self.path.with_name(f".{self.path.name}.json")


def _stage(path: Path, content: bytes) -> Path:
    staged = path.parent / ".incoming" / path.name
    staged.parent.mkdir(parents=True, exist_ok=True)
    with staged.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return staged


@dataclass(frozen=True, kw_only=True)
class DownloadSession:
    work: str  # how messages begin
    settings: Settings
    today: date
    folder: Path
    client: Client
    report: JobReport

    def copy(self, name: str, *asked: object) -> Copy:
        return Copy(self.folder / f"{quote(name, safe='')}.csv", repr(asked))

    def update(
        self,
        copy: Copy,
        url: str,
        query: Query,
        check: Callable[[Path], Mark],
        whole: Callable[[bytes], bytes] = whole_lines,
    ) -> None:
        """Fetch a file, unless the publisher says that the copy is current."""
        since = copy.mark().get("validators", {})
        if reply := self.client.get_if_changed(url, query, since, whole):
            copy.keep(reply.content, {"validators": reply.validators}, check)

    def update_each(
        self,
        names: Wanted,
        url: str,
        update: Callable[[str, Copy], None],
        replaceable: Container[str] = (),
    ) -> list[Path]:
        """Update each series' copy, and give those that are now current.

        One that fails holds back no other. That the publisher has no such series is a failure if
        it is needed or came before, unless it is `replaceable` by another.
        """
        current, absent, outages = [], [], 0
        for done, (name, needed) in enumerate(names.items()):
            if outages == OUTAGES_IN_A_ROW:
                left = f"left {len(names) - done} more series for next time"
                self.report.fail(f"{self.work}: {left}", self.work)
                break
            advance(done, len(names))
            copy = self.copy(name, url)
            with self.report.catch(f"{self.work}: {name}", place=self.work):
                try:
                    update(name, copy)
                except OutageError as error:
                    outages = OUTAGES_IN_A_ROW if isinstance(error, IgnoredError) else outages + 1
                    raise
                except NotFoundError:
                    if name not in replaceable and (needed or copy.path.exists()):
                        raise
                    absent.append(name)
                else:
                    outages = 0
                    current.append(copy.path)
        if absent:
            self.report.note(f"Not on offer, so the analyses do without: {', '.join(absent)}.")
        return current


def batch_of(
    paths: Iterable[Path], kind: Kind, dataset: str = SERIES_POOL, options: ReadOptions = AS_WRITTEN
) -> list[Batch]:
    """The copies as a batch for the loader, or no batch if there are none."""
    files = dict.fromkeys(paths, options)
    return [Batch(kind=kind, dataset=dataset, files=files)] if files else []


def as_full_as(copy: Copy, kind: Kind, series: str = "") -> Callable[[Path], Mark]:
    """A check that a new file can be read, and reaches as far as the copy that it replaces.

    Nothing else shows that a table was cut off at the end of a line.
    """

    def check(path: Path) -> Mark:
        from monitor.sources.reading import read

        frame = read(path, kind).frame
        days = frame["period"][frame["series"] == series] if series else frame["date"]
        if days.empty:
            raise DownloadError(f"the reply held no values{f' of {series}' if series else ''}")
        through, held = f"{days.max():%Y-%m-%d}", copy.mark().get("through", "")
        if through < held:
            raise DownloadError(
                f"the reply ends at {through} and the last one at {held}, so it seems cut off. "
                f"If it is right, delete {copy.path}"
            )
        return {"through": through}

    return check


def wanted_series(
    settings: Settings, has: Callable[[str], object], named: tuple[str, ...]
) -> Wanted:
    """The analyses' series that a publisher `has`, and those `named` in the settings.

    The needed come first, so that they are tried before an outage ends the download.
    """
    wanted = {name: needed for name, needed in _read_by_analyses(settings).items() if has(name)}
    wanted |= dict.fromkeys(named, True)
    return dict(sorted(wanted.items(), key=lambda pair: not pair[1]))


def _read_by_analyses(settings: Settings) -> Wanted:
    """The series that analyses read, and whether each is needed: a survey is, a driver is not."""
    wanted: Wanted = {}
    for analysis in registry.analyses():
        if analysis.datasets:
            datasets = analysis.datasets(settings.of_analysis(analysis.name))
        else:
            datasets = ("", *getattr(settings, analysis.name, {}).get("datasets", {}))
        for dataset in datasets:
            names = analysis.series(settings.of_analysis(analysis.name, dataset), dataset)
            wanted = dict.fromkeys(names, False) | wanted
            if analysis.kinds[0] is Kind.SERIES:
                wanted |= dict.fromkeys(names[:1], True)
    return wanted
