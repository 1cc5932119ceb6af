"""What an operator decides about the inputs: accepting, retracting, retiring and renaming."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from monitor.core.jobs import JobReport, step
from monitor.core.users import Action, User
from monitor.ingest.loading import first_release
from monitor.kinds import Kind
from monitor.settings import Settings
from monitor.store import datasets, loads
from monitor.store.actions import record_action
from monitor.store.database import Database
from monitor.store.observations import in_bulk


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """Carries out a user's decisions, logs them, and says in its report what they changed.

    Use it under `database.lock(REFRESH_LOCK)`. Only `retract` needs no lock: it is one
    transaction, and a running refresh takes it in.
    """

    database: Database
    settings: Settings
    report: JobReport
    now: datetime
    user: User = field(default_factory=User.at_command_line)

    def accept(self, load_id: int) -> None:
        """Put a load's held rows in force."""
        from monitor.store import recording

        with in_bulk(), self.database.writing() as connection:
            tally = recording.accept(connection, load_id, loads.present(connection, self.now))
            self._sign(connection, load_id, "Accepted")
            self._log(
                connection, Action.ACCEPT, _describe_load(loads.get_load(connection, load_id))
            )
        self.report.did(f"Accepted load {load_id}: {tally}.")

    def retract(self, load_ids: Sequence[int], names: Collection[str] = ()) -> None:
        """Retract some loads, or only the named files of them: all of them, or none."""
        from monitor.store import recording

        with step("Retracting"), in_bulk(), self.database.writing() as connection:
            chosen = [loads.get_load(connection, load_id) for load_id in sorted(set(load_ids))]
            for load in chosen:
                first_release().migrate(
                    connection, Kind(load.kind), load.dataset, self.settings, self.report, self.now
                )
            now, tallies = loads.present(connection, self.now), []
            for load in chosen:
                tallies.append(recording.retract(connection, load.id, now, names))
                self._sign(connection, load.id, "Retracted")
                self._log(connection, Action.RETRACT, _describe_load(load, names))
            holds = loads.holds(connection)
        for load, tally in zip(chosen, tallies, strict=True):
            changed = tally.added or tally.completed or tally.revised_subjects
            what = _describe_load(load, names)
            self.report.did(f"Retracted {what}: {tally if changed else 'no value changes'}.")
        # Rows are not screened again, and may have been held only for differing from the mistake.
        touched = {(load.kind, load.dataset) for load in chosen}
        for hold in (hold for hold in holds if (hold.kind, hold.dataset) in touched):
            self.report.did(f"Load {hold.load_id} still {loads.advice(hold.load_id, hold.rows)}")

    def retire(self, kind: Kind | None, name: str) -> None:
        with self.database.writing() as connection:
            done = datasets.retire(connection, kind, name, self.now)
            self._log(connection, Action.RETIRE, f"{kind or 'dataset'} {name}")
        self.report.did(done)

    def resume(self, kind: Kind | None, name: str) -> None:
        with self.database.writing() as connection:
            done = datasets.resume(connection, kind, name, self.now)
            self._log(connection, Action.RESUME, f"{kind or 'dataset'} {name}")
        self.report.did(done)

    def rename(self, kind: Kind | None, old: str, new: str) -> None:
        with self.database.writing() as connection:
            done = datasets.rename(connection, self.settings, kind, old, new, self.now)
            self._log(connection, Action.RENAME, f"{kind or 'dataset'} {old} to {new}")
        self.report.did(done)

    def _sign(self, connection: sa.Connection, load_id: int, deed: str) -> None:
        loads.add_note(connection, load_id, f"{deed} by {self.user.name} on {self.now:%Y-%m-%d}.")

    def _log(self, connection: sa.Connection, action: Action, subject: str) -> None:
        record_action(connection, self.user, action, subject, self.now)


def _describe_load(load: loads.Load, files: Collection[str] = ()) -> str:
    part = f"{', '.join(files)} of " if files else ""
    return f"{part}load {load.id} ({loads.title(load.kind, load.dataset)})"
