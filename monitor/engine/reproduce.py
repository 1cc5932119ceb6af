"""Computing a run again from its record, as it was or as a trial. Nothing here is stored."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isclose
from typing import Any, NamedTuple

import pandas as pd

from monitor.analyses import registry
from monitor.analyses.contract import Result, Table, Tables
from monitor.core.models import overlaid
from monitor.engine.bridge import Bridge, Cause, Step, bridge
from monitor.engine.computing import compute, stored_inputs, task_executor
from monitor.engine.subsets import Without
from monitor.settings import Settings, analysis_settings, recorded_settings
from monitor.store.database import Database
from monitor.store.encoding import decode, encode
from monitor.store.inputs import AlteredInputError
from monitor.store.published import Published, StoredTables, Value
from monitor.store.publishing import as_values
from monitor.store.runs import Purpose, Run

# Another processor or linear-algebra library moves the last digits.
TOLERANCE = 1e-9


class Difference(NamedTuple):
    indicator: str
    subject: str
    period: str
    published: float | str | None
    recomputed: float | str | None


@dataclass(frozen=True, kw_only=True)
class Reproduction:
    run: Run
    compared: int
    differences: Sequence[Difference]
    differing_tables: Sequence[str]
    headlines: Sequence[Bridge]
    former_settings: Sequence[str]  # those of the run that this version does not have

    @property
    def agrees(self) -> bool:
        return not self.differences and not self.differing_tables


def reproduce(
    database: Database,
    settings: Settings,
    run: Run,
    *,
    changes: Mapping[str, Any] | None = None,
    without: Collection[str] = (),
) -> Reproduction:
    """Compute a run again and compare. No cached task is used, since it would prove nothing."""
    if stored_inputs(database, run).digest() != run.input_digest:
        raise AlteredInputError(
            f"The inputs of run {run.id} are not those that it read: observations were added, "
            "removed or altered in the database. Restore it from a backup."
        )
    recorded = recorded_settings(run.analysis, run.settings).model_dump(mode="json")
    chosen = analysis_settings(run.analysis, overlaid(recorded, changes or {}))
    trial = replace(run, settings=chosen.model_dump(mode="json"))
    inputs = stored_inputs(database, trial)
    result = compute(
        database, trial, Without(inputs, without) if without else inputs, task_executor(settings)
    )
    return _compare(database, run, result, sorted(run.settings.keys() - recorded.keys()))


def _compare(database: Database, run: Run, result: Result, former: Sequence[str]) -> Reproduction:
    published, recomputed = [], []
    if run.purpose == Purpose.INDICATORS:
        published, recomputed = Published(database, [run]).rows(), as_values(result, run.dataset)
    steps = [Step(Cause.SETTINGS_OR_CODE, recomputed)]
    return Reproduction(
        run=run,
        former_settings=former,
        compared=len(published),
        differences=_differences(published, recomputed),
        differing_tables=_differing_tables(StoredTables(database, run), result.tables),
        headlines=[bridge(h, published, steps) for h in registry.analysis(run.analysis).headlines],
    )


def _differences(published: Sequence[Value], recomputed: Sequence[Value]) -> list[Difference]:
    old, new = (
        {(row.indicator, row.subject, row.period): row for row in rows}
        for rows in (published, recomputed)
    )
    return [
        Difference(*key, _number_or_label(old.get(key)), _number_or_label(new.get(key)))
        for key in sorted(old.keys() | new.keys())
        if not _agree(old.get(key), new.get(key))
    ]


def _agree(one: Value | None, other: Value | None) -> bool:
    if one is None or other is None or one.value is None or other.value is None:
        return one == other
    close = isclose(one.value, other.value, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return close and one.label == other.label


def _number_or_label(row: Value | None) -> float | str | None:
    if row is None:
        return None
    return row.label if row.value is None else row.value


def _differing_tables(stored: Tables, recomputed: Tables) -> list[str]:
    return [
        name
        for name in sorted({*stored, *recomputed})
        if not (name in stored and name in recomputed and _alike(stored[name], recomputed[name]))
    ]


def _alike(stored: Table, recomputed: Table) -> bool:
    one, other = (
        table if isinstance(table, pd.DataFrame) else pd.DataFrame(table.reshape(-1, 1))
        for table in (stored, decode(encode(recomputed)))
    )
    try:
        pd.testing.assert_frame_equal(one, other, check_exact=False, rtol=1e-6, atol=TOLERANCE)
    except AssertionError:
        return False
    return True
