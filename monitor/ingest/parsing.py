"""Read: turning a batch's new files into frames, once they are whole."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from monitor.analyses import registry
from monitor.core.jobs import advance
from monitor.errors import InputError, SettingsError
from monitor.ingest.failures import Blame, StillCopyingError
from monitor.ingest.inbox import NewVersion, stamp
from monitor.kinds import Kind
from monitor.settings import Settings
from monitor.sources.checks import check_together
from monitor.sources.options import ReadOptions
from monitor.sources.proposals import UndeclaredError, folder_entry_of, proposal
from monitor.sources.reading import Folder, ReadResult, naming, read
from monitor.store.loads import SourceFile

CONFIDENTIAL = (Kind.LOANS, Kind.ENTITIES)


@dataclass(frozen=True)
class ParsedFile:
    version: NewVersion
    reading: ReadResult

    @property
    def path(self) -> str:
        return self.version.source.path


def read_files(
    kind: Kind,
    versions: Sequence[NewVersion],
    settings: Settings,
    blame: Blame,
    *,
    quoting: bool,
    files: Mapping[Path, ReadOptions],
) -> list[ParsedFile]:
    """Read the files that can be read, less exact copies such as "loans (1).csv".

    Unless `quoting`, no message quotes a cell of a confidential file, since it may be mailed.
    `files` are all that stand together, new or not: one filing may be spread over several.
    """
    parsed: dict[object, ParsedFile] = {}
    folders: dict[str, Folder] = {}
    checks = list(_series_checks(settings)) if kind is Kind.SERIES else []
    for done, version in enumerate(sorted(versions, key=_original_first)):
        advance(done, len(versions))
        source, copied = version.source, parsed.get(version.source.content)
        if copied and not copied.reading.named_after_file and not version.earlier:
            continue
        with blame(source.path):
            options = ReadOptions.model_validate_json(source.options)
            if source.options not in folders:
                alike = [path for path, chosen in files.items() if chosen == options]
                folders[source.options] = Folder(alike)
            try:
                hidden = kind in CONFIDENTIAL and not quoting
                reading = read(
                    Path(source.path),
                    kind,
                    options,
                    confidential=hidden,
                    folder=folders[source.options],
                )
            finally:
                if _is_being_written(source):
                    raise StillCopyingError(
                        f"{source.path} is still being written, and was not loaded yet."
                    )
            with naming(source.path):
                if "scenario" in reading.frame:
                    raise InputError(
                        "it has a scenario column. Projections go to `monitor stress`."
                    )
                for check, chosen, dataset in checks:
                    with suppress(SettingsError):  # computing reports that
                        check(reading.frame, chosen, dataset)
            parsed[source.path if copied else source.content] = ParsedFile(version, reading)
    readable = sorted(parsed.values(), key=lambda file: file.path)
    return _check_together(readable, blame) if kind is Kind.BALANCE_SHEETS else readable


def _check_together(files: list[ParsedFile], blame: Blame) -> list[ParsedFile]:
    """The files of filings that pass the checks together with those under the same options."""
    passed = []
    for chosen in {file.version.source.options for file in files}:
        alike = [file for file in files if file.version.source.options == chosen]
        options, entry = (
            ReadOptions.model_validate_json(chosen),
            folder_entry_of(Path(alike[0].path)),
        )
        with blame(*(file.path for file in alike)), naming(entry):
            try:
                if len(alike) > 1:
                    check_together([file.reading for file in alike], options)
            except UndeclaredError as error:
                raise InputError(proposal(error, entry, options, confidential=False)) from None
            passed += alike
    return sorted(passed, key=lambda file: file.path)


def _original_first(version: NewVersion) -> tuple[bool, int]:
    return version.earlier is None, len(version.source.path)


def _series_checks(settings: Settings) -> Iterator[tuple[Callable[..., None], object, str]]:
    """The checks that analyses make of series, each with a dataset's settings and name."""
    for analysis in registry.analyses():
        if analysis.check_series and analysis.datasets:
            with suppress(SettingsError):
                for dataset in analysis.datasets(settings.of_analysis(analysis.name)):
                    yield (
                        analysis.check_series,
                        settings.of_analysis(analysis.name, dataset),
                        dataset,
                    )


def let_settle(sources: Sequence[SourceFile], seconds: float) -> None:
    """Wait until the newest file has had `seconds` in which to show that it is still growing."""
    newest = max(Path(source.path).stat().st_mtime for source in sources)
    time.sleep(min(seconds, max(0.0, newest + seconds - time.time())))


def _is_being_written(source: SourceFile) -> bool:
    path = Path(source.path)
    return stamp(path) != source.stamp or _is_open_for_writing(path)


def _is_open_for_writing(path: Path) -> bool:
    """Whether a copy has stalled. Linux refuses a read lease on a file that has a writer."""
    if sys.platform != "linux":
        return False
    import fcntl

    with path.open("rb") as file:
        try:
            # A writer who comes during the lease would signal SIGIO, which kills. This is ignored.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return _is_on_a_local_disk(path)
        except OSError:  # another user's file, or a file system without leases
            return False
    return False


def _is_on_a_local_disk(path: Path) -> bool:
    # NFS and SMB refuse leases with the same error, writer or none. They have no block device.
    return os.major(path.stat().st_dev) != 0
