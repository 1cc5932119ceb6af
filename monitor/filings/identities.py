"""Whose filing each is: aliases, exclusions and consolidation, and which banks are large."""

from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from monitor.core.arrays import Flags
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


def identify(
    filed: BankColumns, entities: Entities, apart: Collection[str], settings: FilingsSettings
) -> BankColumns:
    """One period's filings under their banks' ids, in that order, less those that are excluded.

    Args:
        filed: The filings as they came. One without positive total assets is left out.
        entities: Names, aliases, parents and countries.
        apart: The `aliases_filing_apart`.
        settings: What to exclude, whether to consolidate, and what is large.

    Returns:
        The same columns, with `place` for `state`, and with `large`.
    """
    banks = BankColumns(filed, bank=entity_ids(filed["bank"], entities, apart))
    banks["place"] = banks.pop("state")
    kept = np.isfinite(banks["total_assets"]) & (banks["total_assets"] > 0)
    kept &= ~among(banks["bank_class"], settings.exclude_classes)
    kept &= ~among(banks["bank"], entity_ids(settings.exclude, entities, apart))
    rows = np.flatnonzero(kept)
    banks = banks.only(rows[np.argsort(banks["bank"][rows], kind="stable")])
    if entities and settings.consolidate:
        banks = _consolidate(banks, entities, apart)
    if entities:
        ids, names, places = (banks[column].tolist() for column in ("bank", "name", "place"))
        banks["name"] = np.array([*map(entities.name, ids, names)], object)
        countries = map(entities.country, ids)
        banks["place"] = np.array([a or b for a, b in zip(places, countries, strict=True)], object)
    written = np.array([*map(without_capitals, banks["name"].tolist())], object)
    banks["name"] = np.where(written == "", banks["bank"], written)
    banks["large"] = _is_large(banks, settings.large_assets)
    return banks


def _consolidate(banks: BankColumns, entities: Entities, apart: Collection[str]) -> BankColumns:
    """One entry a group. A parent's own filing holds its subsidiaries; otherwise they are summed.

    An item that one of the summed banks lacks is NaN, as is a ratio. The texts are the first's.
    """
    banks = banks.only(entities.outermost(banks["bank"].tolist()))
    groups = np.where(among(banks["bank"], apart), banks["bank"], entities.group(banks["bank"]))
    banks.update(bank=groups, name=np.where(banks["bank"] == groups, banks["name"], ""))
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    sums = {name: np.bincount(group, banks[name]) for name in banks.amount_names}
    for name in filter(is_ratio, sums):
        sums[name][np.bincount(group) > 1] = np.nan
    return BankColumns(banks.only(first), **sums)


def _is_large(banks: BankColumns, large_assets: float | None) -> Flags:
    assets, usual = (
        banks["total_assets"],
        np.where(among(banks["source"], US_SOURCES), US_LARGE_ASSETS, np.inf),
    )
    large: Flags = assets > (usual if large_assets is None else large_assets)
    large |= assets >= LARGE_SHARE * assets.sum()
    large[np.argsort(-assets, kind="stable")[MOST_LARGE:]] = False
    return large
