"""Inputs that were never in force: part of the way between two runs, or less a bank."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from datetime import date
from functools import cache

import pandas as pd

from monitor.core import periods
from monitor.errors import MonitorError
from monitor.kinds import Kind
from monitor.store.inputs import KEY, Span, StoredInputs, differing
from monitor.store.observations import Observation
from monitor.store.packing import PACKINGS


class InputSubset(StoredInputs, ABC):
    def __init__(self, whole: StoredInputs) -> None:
        super().__init__(whole.database, whole.scope)
        self._whole = whole
        self._dropped = cache(lambda kind: set(self.left_out(kind)["digest"].tolist()))

    @abstractmethod
    def left_out(self, kind: Kind) -> pd.DataFrame:
        """Those of the whole's `digests` that are not in the subset."""

    def _read_digests(self, kind: Kind) -> pd.DataFrame:
        if PACKINGS[kind].layered:  # part of an observation may be cut, which changes its digest
            return super()._read_digests(kind)
        digests = self._whole.digests(kind)
        return digests[~digests["digest"].isin(self._dropped(kind))]

    def observations(self, kind: Kind, span: Span | None = None) -> list[Observation]:
        dropped = self._dropped(kind)
        return [row for row in super().observations(kind, span) if row.digest not in dropped]


class PartlyArrived(InputSubset):
    """The later inputs, cut to what the earlier ones spoke of and to what is new `until` a day."""

    def __init__(self, earlier: StoredInputs, later: StoredInputs, until: date | None) -> None:
        super().__init__(later)
        self._earlier, self._until = earlier, until

    def left_out(self, kind: Kind) -> pd.DataFrame:
        earlier, later = self._earlier.digests(kind), self._whole.digests(kind)
        # A longer list of entities brings no new figure. It restates the old ones.
        if (added := differing(later, earlier)).empty or kind is Kind.ENTITIES:
            return added[:0]
        added = added.merge(differing(earlier, later)[KEY].assign(is_revised=True), "left")
        have_come = [
            period
            for period in added["period"].unique()
            if self._until and (not period or periods.first_day(period) <= self._until)
        ]
        return added[added["is_revised"].isna() & ~added["period"].isin(have_come)]

    def observations(self, kind: Kind, span: Span | None = None) -> list[Observation]:
        kept = super().observations(kind, span)
        if not (packing := PACKINGS[kind]).layered:
            return kept
        earlier = {row.key: row for row in self._earlier.observations(kind, span)}
        cut = (packing.arrived(row, earlier.get(row.key), self._until) for row in kept)
        return list(filter(None, cut))


class Regrouped(StoredInputs):
    """The earlier inputs under the later list of entities, which says who counts as one bank."""

    def __init__(self, earlier: StoredInputs, later: StoredInputs) -> None:
        super().__init__(earlier.database, earlier.scope)
        self._earlier, self._later = earlier, later

    def digests(self, kind: Kind) -> pd.DataFrame:
        return (self._later if kind is Kind.ENTITIES else self._earlier).digests(kind)

    def observations(self, kind: Kind, span: Span | None = None) -> list[Observation]:
        return (self._later if kind is Kind.ENTITIES else self._earlier).observations(kind, span)


class Without(InputSubset):
    """The inputs less some banks, stocks or series, each given by its identifier."""

    def __init__(self, whole: StoredInputs, subjects: Collection[str]) -> None:
        super().__init__(whole)
        self._subjects = set(subjects)
        present = (whole.digests(kind)["subject"].unique() for kind in whole.scope.kinds)
        if unknown := sorted(self._subjects.difference(*present)):
            raise MonitorError(f"The run's inputs hold nothing with the identifier {unknown[0]!r}.")

    def left_out(self, kind: Kind) -> pd.DataFrame:
        digests = self._whole.digests(kind)
        return digests[digests["subject"].isin(self._subjects)]
