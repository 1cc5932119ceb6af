"""Whose filing each is: aliases, exclusions and consolidation, and which banks are large."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from monitor.core.arrays import Flags, Floats, Integers
from monitor.core.entities import Entities
from monitor.core.names import without_capitals
from monitor.filings.banks import BankColumns, Texts, among
from monitor.filings.settings import US_LARGE_ASSETS, US_SOURCES, FilingsSettings
from monitor.kinds import is_ratio

LARGE_SHARE = 0.05  # of the system's assets, so that a small country has large banks too
MOST_LARGE = 200


def aliases_filing_apart(ids: Texts, entities: Entities, known: Collection[str]) -> set[str]:
    """The aliases that file beside the bank they are said to be, and so are banks of their own.

    Args:
        ids: Those of one period's filings.
        entities: The list that gives the aliases.
        known: The aliases that have done so in an earlier period.
    """
    if not entities:
        return set()
    owners = entity_ids(ids, entities, known)
    filings = Counter(owners.tolist())
    aliases = np.flatnonzero(ids != owners)
    return {*known, *(ids[row] for row in aliases if filings[owners[row]] > 1)}


def entity_ids(ids: Iterable[str], entities: Entities, apart: Collection[str]) -> Texts:
    """Each id's entity, but for the aliases that file `apart`."""
    given = np.array(list(ids), object)
    return np.where(among(given, apart), given, entities.canonical(given)) if entities else given


class Identified(NamedTuple):
    """One period's banks, and where their amounts are among the filings as they came.

    Attributes:
        banks: The texts, with `place` for `state`, and `total_assets` and `large`.
        rows: The filings that count.
        groups: Under `consolidate`, the bank into which each of those is summed.
    """

    banks: BankColumns
    rows: Integers
    groups: Integers | None

    def amount(self, item: str, filed: Floats) -> Floats:
        """An item of each bank. It is NaN if one of a group lacks it, as is a group's ratio."""
        if self.groups is None:
            return filed.take(self.rows)
        sums = np.bincount(self.groups, filed[self.rows]).astype(float)
        return np.where(is_ratio(item) & (np.bincount(self.groups) > 1), np.nan, sums)


def identify(
    filed: BankColumns, entities: Entities, apart: Collection[str], settings: FilingsSettings
) -> Identified:
    """One period's filings under their banks' ids, in that order, less those that are excluded.

    Args:
        filed: Their texts and `total_assets`. One without positive total assets is left out.
        entities: Names, aliases, parents and countries.
        apart: The `aliases_filing_apart`.
        settings: What to exclude, whether to consolidate, and what is large.
    """
    banks = BankColumns(filed, bank=entity_ids(filed["bank"], entities, apart))
    banks["place"] = banks.pop("state")
    kept = np.isfinite(banks["total_assets"]) & (banks["total_assets"] > 0)
    kept &= ~among(banks["bank_class"], settings.exclude_classes)
    kept &= ~among(banks["bank"], entity_ids(settings.exclude, entities, apart))
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(banks["bank"][rows], kind="stable")]
    identified = Identified(banks.only(rows), rows, None)
    if entities and settings.consolidate:
        identified = _consolidate(identified, entities, apart)
    banks = identified.banks
    banks["total_assets"] = identified.amount("total_assets", filed["total_assets"])
    if entities:
        ids, names, places = (banks[column].tolist() for column in ("bank", "name", "place"))
        banks["name"] = np.array([*map(entities.name, ids, names)], object)
        countries = map(entities.country, ids)
        banks["place"] = np.array([a or b for a, b in zip(places, countries, strict=True)], object)
    written = np.array([*map(without_capitals, banks["name"].tolist())], object)
    banks["name"] = np.where(written == "", banks["bank"], written)
    banks["large"] = _is_large(banks, settings.large_assets)
    return identified


def _consolidate(filers: Identified, entities: Entities, apart: Collection[str]) -> Identified:
    """One entry a group, with the first's texts. A parent's own filing holds its subsidiaries."""
    outermost = entities.outermost(filers.banks["bank"].tolist())
    banks = filers.banks.only(outermost)
    groups = np.where(among(banks["bank"], apart), banks["bank"], entities.group(banks["bank"]))
    banks.update(bank=groups, name=np.where(banks["bank"] == groups, banks["name"], ""))
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    return Identified(banks.only(first), filers.rows[outermost], group)


def _is_large(banks: BankColumns, large_assets: float | None) -> Flags:
    assets, usual = (
        banks["total_assets"],
        np.where(among(banks["source"], US_SOURCES), US_LARGE_ASSETS, np.inf),
    )
    large: Flags = assets > (usual if large_assets is None else large_assets)
    large |= assets >= LARGE_SHARE * assets.sum()
    large[np.flatnonzero(large)[np.argsort(-assets[large], kind="stable")[MOST_LARGE:]]] = False
    return large
