"""Who is who: the names, aliases, parents and countries in a dataset's `entities.csv`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.core.names import name_key
from monitor.errors import InputError


class Entities:
    """Looks up banks, lenders and borrowers. One that is not listed stands for itself.

    Args:
        frame: The columns `id`, `name`, `alias`, `parent` and `country`, with a row an alias and
            empty text for what is not given. It may have no rows.

    Raises:
        InputError: If an entity is its own ancestor.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._names, self._countries = _by_id(frame, "name"), _by_id(frame, "country")
        self._aliases: dict[str, list[str]] = defaultdict(list)
        meanings: dict[str, set[str]] = defaultdict(set)
        for entity, name, alias in frame[["id", "name", "alias"]].to_numpy().tolist():
            for spelling in filter(None, (entity, name, alias)):
                meanings[name_key(spelling)].add(entity)
            if alias and alias not in self._aliases[entity]:
                self._aliases[entity].append(alias)
        self._listed = set(frame["id"])
        # Many banks are a "First National Bank", and such a name identifies none of them.
        self._ids = {key: min(ids) for key, ids in meanings.items() if len(ids) == 1}
        parents = {
            entity: self._id_of(parent) for entity, parent in _by_id(frame, "parent").items()
        }
        self._parents = {entity: parent for entity, parent in parents.items() if entity != parent}
        self._groups = {entity: self._ancestors(entity)[-1] for entity in self._parents}

    def __bool__(self) -> bool:
        return bool(self._listed)

    def canonical(self, spellings: Iterable[str]) -> NDArray[np.object_]:
        """For each id, name or alias, the id of its entity."""
        return _look_up_all(spellings, self._id_of)

    def group(self, spellings: Iterable[str]) -> NDArray[np.object_]:
        """For each id, name or alias, the id of its entity's topmost parent, or else its own."""
        return _look_up_all(
            spellings, lambda spelling: self._groups.get(entity := self._id_of(spelling), entity)
        )

    def outermost(self, ids: Sequence[str]) -> NDArray[np.bool_]:
        """For each id, whether none of its ancestors is among them. Only those may be added up."""
        among = set(ids)
        return np.array([among.isdisjoint(self._ancestors(entity)) for entity in ids], bool)

    def name(self, entity: str, default: str | None = None) -> str:
        """The listed name of an id; otherwise `default`, or the id itself."""
        return self._names.get(entity) or default or entity

    def country(self, entity: str) -> str:
        """The listed country of an id, or empty text."""
        return self._countries.get(entity, "")

    def aliases(self, entity: str) -> tuple[str, ...]:
        """The other names of an id, such as former ones."""
        return tuple(self._aliases.get(entity, ()))

    def _id_of(self, spelling: str) -> str:
        if not self._listed or spelling in self._listed:
            return spelling
        return self._ids.get(name_key(spelling), spelling)

    def _ancestors(self, entity: str) -> list[str]:
        """An entity's ancestors, from its parent to the top."""
        line = {entity: None}
        while entity in self._parents:
            if (entity := self._parents[entity]) in line:
                raise InputError("entities.csv: the parents form a circle, so no group has a top")
            line[entity] = None
        return list(line)[1:]


def _by_id(frame: pd.DataFrame, column: str) -> dict[str, str]:
    return {entity: text for entity, text in frame[["id", column]].to_numpy().tolist() if text}


def _look_up_all(spellings: Iterable[str], look_up: Callable[[str], str]) -> NDArray[np.object_]:
    codes, distinct = pd.Series(spellings, dtype="object").factorize()
    return np.array([look_up(spelling) for spelling in distinct], dtype=object).take(codes)
