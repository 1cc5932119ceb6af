"""States' names as the charts show them: one name a state, and never the same for two."""

import pandas as pd

from monitor.charts.figure import Results


def state_names(results: Results, approach: str, *, live: bool = False) -> dict[int, str]:
    """Each state's name by its number.

    A live state's name can change as it grows. The present one goes by its present name, and the
    others by their commonest.
    """
    indicator = "live_state" if live else "dyad_state" if approach == "dyad" else "state"
    rows = results.values(f"markets.{indicator}", approach)
    states = rows.groupby(rows["value"].astype(int)).agg(
        name=("label", lambda labels: labels.mode()[0]), first=("period", "first")
    )
    if len(rows):
        states.loc[int(rows["value"].iloc[-1]), "name"] = rows["label"].iloc[-1]
    # Runs stored before states had names have only the numbers.
    numbered = pd.Series([f"state {number}" for number in states.index], states.index)
    names = states["name"].where(states["name"] != "", numbered)
    names = names.mask(names.duplicated(keep=False), names + ", from " + states["first"].str[:7])
    return {
        int(number): capitalised(name) for number, name in zip(states.index, names, strict=True)
    }


def capitalised(name: str) -> str:
    return name[:1].upper() + name[1:]


def mean_name(approach: str) -> str:
    return "Mean of the scaled dyad" if approach == "dyad" else "Mean correlation"
