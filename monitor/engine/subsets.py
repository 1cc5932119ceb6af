"""Inputs that were never in force: part of the way between two runs, or less a bank."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Set
from datetime import date

from monitor.core import periods
from monitor.errors import MonitorError
from monitor.kinds import Kind
from monitor.store.inputs import Digests, Span, StoredInputs
from monitor.store.observations import Observation
from monitor.store.packing import PACKINGS


class InputSubset(StoredInputs, ABC):
    def __init__(self, whole: StoredInputs) -> None:
        super().__init__(whole.database, whole.scope)
        self._whole = whole

    @abstractmethod
    def kept(self, kind: Kind, period: str, subjects: Set[str]) -> Set[str]:
        """Those of one period's subjects that are in the subset."""

    def _read_digests(self, kind: Kind) -> Digests:
        if PACKINGS[kind].layered:  # part of an observation may be cut, which changes its digest
            return super()._read_digests(kind)
        return self._once(self._kept_digests, kind)

    def _kept_digests(self, kind: Kind) -> Digests:
        subset = {}
        for period, own in self._whole.digests_by_period(kind).items():
            if kept := self.kept(kind, period, own.keys()):
                is_all = len(kept) == len(own)
                subset[period] = own if is_all else {n: own[n] for n in own if n in kept}
        return subset

    def observations(self, kind: Kind, span: Span | None = None) -> list[Observation]:
        kept, known = self._once(self._kept_digests, kind), super().observations(kind, span)
        return [each for each in known if each.subject in kept.get(each.period, ())]


class PartlyArrived(InputSubset):
    """The later inputs, cut to what the earlier ones spoke of and to what is new `until` a day."""

    def __init__(self, earlier: StoredInputs, later: StoredInputs, until: date | None) -> None:
        super().__init__(later)
        self._earlier, self._until = earlier, until

    def kept(self, kind: Kind, period: str, subjects: Set[str]) -> Set[str]:
        has_come = self._until and (not period or periods.first_day(period) <= self._until)
        # A longer list of entities brings no new figure. It restates the old ones.
        if has_come or kind is Kind.ENTITIES:
            return subjects
        return subjects & self._earlier.digests_by_period(kind).get(period, {}).keys()

    def observations(self, kind: Kind, span: Span | None = None) -> list[Observation]:
        kept = super().observations(kind, span)
        if not (packing := PACKINGS[kind]).layered:
            return kept
        earlier = {each.key: each for each in self._earlier.observations(kind, span)}
        cut = (packing.arrived(each, earlier.get(each.key), self._until) for each in kept)
        return list(filter(None, cut))


class Regrouped(StoredInputs):
    """The earlier inputs under the later list of entities, which says who counts as one bank."""

    def __init__(self, earlier: StoredInputs, later: StoredInputs) -> None:
        super().__init__(earlier.database, earlier.scope)
        self._earlier, self._later = earlier, later

    def digests_by_period(self, kind: Kind) -> Digests:
        return (self._later if kind is Kind.ENTITIES else self._earlier).digests_by_period(kind)

    def observations(self, kind: Kind, span: Span | None = None) -> list[Observation]:
        return (self._later if kind is Kind.ENTITIES else self._earlier).observations(kind, span)


class Without(InputSubset):
    """The inputs less some banks, stocks or series, each given by its identifier."""

    def __init__(self, whole: StoredInputs, subjects: Collection[str]) -> None:
        super().__init__(whole)
        self._subjects = set(subjects)
        present = {subject for kind in whole.scope.kinds for subject, _ in whole.digests(kind)}
        if unknown := sorted(self._subjects - present):
            raise MonitorError(f"The run's inputs hold nothing with the identifier {unknown[0]!r}.")

    def kept(self, kind: Kind, period: str, subjects: Set[str]) -> Set[str]:
        return subjects - self._subjects
