"""Inputs that were never in force: part of the way between two runs, or less a bank."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from datetime import date
from functools import cache

from monitor.core import periods
from monitor.errors import MonitorError
from monitor.kinds import Kind
from monitor.store.inputs import Digests, Span, StoredInputs
from monitor.store.observations import Key, Observation
from monitor.store.packing import PACKINGS


class InputSubset(StoredInputs, ABC):
    def __init__(self, whole: StoredInputs) -> None:
        super().__init__(whole.database, whole.scope)

    @abstractmethod
    def keeps(self, kind: Kind, key: Key) -> bool: ...

    def digests_by_period(self, kind: Kind) -> Digests:
        kept = {
            period: {name: each for name, each in own.items() if self.keeps(kind, (name, period))}
            for period, own in super().digests_by_period(kind).items()
        }
        return {period: own for period, own in kept.items() if own}

    def observations(self, kind: Kind, span: Span | None = None) -> list[Observation]:
        return [each for each in super().observations(kind, span) if self.keeps(kind, each.key)]


class PartlyArrived(InputSubset):
    """The later inputs, cut to what the earlier ones spoke of and to what is new `until` a day."""

    def __init__(self, earlier: StoredInputs, later: StoredInputs, until: date | None) -> None:
        super().__init__(later)
        self._earlier, self._until = earlier, until
        self._earlier_keys = cache(earlier.digests)

    def keeps(self, kind: Kind, key: Key) -> bool:
        # A longer list of entities brings no new figure. It restates the old ones.
        if kind is Kind.ENTITIES or key in self._earlier_keys(kind):
            return True
        period = key[1]
        return self._until is not None and (not period or periods.first_day(period) <= self._until)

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

    def keeps(self, kind: Kind, key: Key) -> bool:
        return key[0] not in self._subjects
