"""One session with one publisher, and the local copies that it keeps up to date."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import quote

from monitor.core.jobs import JobReport
from monitor.ingest.publishers.client import Client, Query
from monitor.ingest.publishers.replies import DownloadError, whole_lines
from monitor.kinds import Kind
from monitor.settings import Settings

Mark = dict[str, Any]


@dataclass(frozen=True)
class Copy:
    path: Path
    asked: str  # what was asked for, and of whom: a copy of anything else is out of date

    def mark(self) -> Mark:
        """What was noted when the copy was made, such as its edition; empty without a copy."""
        with suppress(OSError, ValueError):
            marks: dict[str, Mark] = json.loads(self._mark_path.read_bytes())
            return marks.get(self.asked, {}) if self.path.exists() else {}
        return {}

    def keep(self, content: bytes, mark: Mark, check: Callable[[Path], Mark] | None = None) -> None:
        """`check` sees new content before it replaces the old, and may add to the mark."""
        if self.path.exists() and self.path.read_bytes() == content:
            mark = self.mark() | mark
        else:
            staged = _staged(self.path, content)
            mark = mark | (check(staged) if check else {})
            staged.replace(self.path)
        _staged(self._mark_path, json.dumps({self.asked: mark}).encode()).replace(self._mark_path)

    @property
    def _mark_path(self) -> Path:
        return self.path.with_name(f".{self.path.name}.json")


def _staged(path: Path, content: bytes) -> Path:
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
