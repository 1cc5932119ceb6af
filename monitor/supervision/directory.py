"""Every bank that a system has had, with what became of it and its figures in one period."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from monitor.charts.figure import Results
from monitor.charts.vulnerability import ranked_banks, ranked_periods, tables_of
from monitor.core.names import name_key, without_accents
from monitor.core.words import long_date
from monitor.filings.ratios import RATIOS
from monitor.kinds import Kind
from monitor.store.loads import holds
from monitor.store.published import Published

MAIN_RATIOS = ("capital", "bad_loans", "texas_ratio", "return_on_assets", "liquid_assets")
OPEN, FAILED, MERGED, HELD, STOPPED = FATES = ("open", "failed", "merged", "held", "stopped filing")

# The move by which each ratio is clearly worse. These are round figures, set by judgement.
WORSE_BY = {
    "capital": -0.01,
    "bad_loans": 0.01,
    "return_on_assets": -0.01,
    "late_loans": 0.02,
    "unrealised_losses": 0.02,
    "liquid_assets": -0.1,
    "brokered_deposits": 0.1,
    "wholesale_funding": 0.1,
    "construction_loans": 0.1,
}
LEAST_MOVE = 0.1  # of the ratio's earlier value, so that a point off ample capital is no news

_STANDING = ("rank", "change", "reasons", "listed", "breach", "headroom", "minimum", "minimum_on")
_FLAGS = ("filed", "listed", "was_listed", "breach", "large")
_TEXTS = ("name", "place", "first_period", "period", "other_names", "buyer")

Figures = Mapping[str, float]


class Directory(NamedTuple):
    """A system's banks by id, those in breach first and then from the weakest.

    `banks` has the columns of `with_fates`; whether each bank `filed` for the period, is `listed`,
    `was_listed` the period before, is in `breach` and is `large`; and its `rank`, `change`,
    `reasons`, `headroom`, `size` and ratios then.
    """

    dataset: str
    period: str
    banks: pd.DataFrame

    def row(self, bank: str) -> dict[Any, Any]:
        """One bank's columns, by name."""
        return self.banks.loc[[bank]].to_dict("records")[0]

    def figures(self, bank: str) -> dict[str, float]:
        """What later filings of a bank are set against. Empty if it did not file."""
        if bank not in self.banks.index or not self.banks.at[bank, "filed"]:
            return {}
        row = self.row(bank)
        names = ("rank", "listed", "breach", *WORSE_BY)
        return {name: float(row[name]) for name in names if pd.notna(row[name])}

    def present_id(self, bank: str) -> str:
        """The bank of which an id has since been declared an alias, or else that id."""
        if bank in self.banks.index:
            return bank
        others = self.banks["other_names"].items()
        return next((str(owner) for owner, names in others if bank in names.split("\n")), bank)

    def buyers(self, bank: str) -> list[str]:
        """The bank's buyer, then that one's buyer, and so on."""
        line = [bank]
        while (buyer := self.banks["buyer"].get(line[-1])) and buyer not in line:
            line.append(buyer)
        return line[1:]


def banking_systems(published: Published) -> dict[str, Results]:
    """By dataset, the runs that have ranked banks."""
    return {
        dataset: Results(published.database, run)
        for (analysis, dataset), run in sorted(published.runs.items())
        if analysis == "vulnerability" and run.data_through
    }


def with_fates(results: Results) -> pd.DataFrame:
    """By id, each bank as at its `last_filing`, with one of the `FATES` and its `fate_in_words`."""
    stored = results.table("directory").set_index("bank")
    # Runs that an earlier release stored lack some of these.
    banks = stored.reindex(columns=_TEXTS, fill_value="").rename(columns={"period": "last_filing"})
    days = results.table("failures").groupby("bank")["date"].max()
    failed = {bank: f"Failed on {long_date(day)}" for bank, day in days.items()}
    with results.database.reading() as connection:
        loads = holds(connection, results.run.known_at)
    system = (Kind.BALANCE_SHEETS, results.dataset)
    held = {bank for load in loads if (load.kind, load.dataset) == system for bank in load.subjects}

    def fate_of(bank: str, last_filing: str, buyer: str) -> tuple[str, str]:
        if bank in failed:
            return FAILED, failed[bank]
        if buyer:
            return MERGED, f"Merged into {banks['name'].get(buyer, buyer)}"
        if last_filing == results.run.data_through:
            return OPEN, ""
        if bank in held:
            return HELD, f"Held as a possible slip, so its last filing in force is {last_filing}"
        return STOPPED, f"It last filed for {last_filing}, and no failure or merger is on record"

    fates = [*map(fate_of, banks.index, banks["last_filing"], banks["buyer"])]
    described = pd.DataFrame(fates, banks.index, ["fate", "fate_in_words"])
    result: pd.DataFrame = banks.join(described).assign(total_assets=stored.get("total_assets"))
    return result


def directory_of(results: Results, period: str | None = None) -> Directory:
    """The directory for a period, by default the last.

    Raises:
        InputError: If no bank was ranked in that period.
    """
    labels, tables = ranked_periods(results), tables_of(results)
    period = period or labels[-1]
    ranked = ranked_banks(results, period).set_index("bank")
    ranked = ranked.reindex(columns=_STANDING)
    filings = tables[f"{period[:4]}/banks"].query("period == @period").set_index("bank")
    ratios = dict.fromkeys([*MAIN_RATIOS, *WORSE_BY])
    filings = filings.reindex(columns=["name", "place", "size", "large", "total_assets", *ratios])
    banks = filings.assign(filed=True).join(ranked).combine_first(with_fates(results))
    banks["was_listed"] = False
    for earlier in labels[: labels.index(period)][-1:]:
        ranks = tables[f"{earlier[:4]}/ranks"]
        listed = ranks.loc[ranks["listed"] & (ranks["period"] == earlier), "bank"]
        banks["was_listed"] = banks.index.isin(listed)
    banks[list(_FLAGS)] = banks[list(_FLAGS)].eq(True)
    words = ["reasons", "size", "fate", "fate_in_words", "other_names", "buyer"]
    banks[words] = banks[words].fillna("")
    banks[list(ratios)] = banks[list(ratios)].astype("float64").round(6)
    banks = banks.loc[ranked.index.append(banks.index.difference(ranked.index))]
    return Directory(results.dataset, period, banks.astype({"rank": "Int64"}))


def clear_moves(then: Figures, now: Figures, *, worse: bool) -> Iterator[str]:
    """In words, each way in which a bank is clearly worse, or clearly better, than it was."""
    if now and bool(now.get("breach")) == worse != bool(then.get("breach")):
        yield f"{'now' if worse else 'no longer'} below a legal minimum"
    for name in (name for name in WORSE_BY if name in then and name in now):
        move, ratio = now[name] - then[name], RATIOS[name]
        is_clear = round(abs(move), 6) >= max(abs(WORSE_BY[name]), LEAST_MOVE * abs(then[name]))
        # Profits that are only smaller are no weakness.
        is_clear &= name != "return_on_assets" or min(then[name], now[name]) < 0
        if is_clear and (move * WORSE_BY[name] > 0) == worse:
            before, after = ratio.written(then[name]), ratio.written(now[name])
            yield f"{ratio.title} from {before} to {after} {ratio.of}"


def matching(
    banks: pd.DataFrame,
    name: str,
    chosen: Mapping[str, str | None],
    above: Mapping[str, float],
    below: Mapping[str, float],
) -> pd.DataFrame:
    """The banks of a directory that pass every filter.

    Args:
        banks: With any further columns that are filtered by.
        name: Part of a present or former name, or a whole id. Empty text passes all. With one,
            the banks that bear it now come first, and of those the largest.
        chosen: By column, the text that it must hold, in any letter case. None passes all.
        above: By column, a figure that it must exceed.
        below: Likewise, one that it must be under.
    """
    if name := name.strip():
        key = name_key(without_accents(name))
        banks = banks.sort_values("total_assets", ascending=False)
        now, once = (
            banks[column].map(lambda spelt: key in name_key(without_accents(spelt))).astype(bool)
            for column in ("name", "other_names")
        )
        now |= banks.index == name
        banks = pd.concat([banks[now], banks[once & ~now]])
    for column, text in chosen.items():
        banks = banks[banks[column].str.casefold() == text.casefold()] if text else banks
    for column, limit in above.items():
        banks = banks[banks[column].astype("float64") > limit]
    for column, limit in below.items():
        banks = banks[banks[column].astype("float64") < limit]
    return banks
