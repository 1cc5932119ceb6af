"""Choosing drivers, which `monitor calibrate` does and stores, and reusing that choice."""

import pandas as pd

from monitor.analyses.contract import Tables
from monitor.analyses.sentiment import boruta
from monitor.analyses.sentiment.candidates import Candidates
from monitor.analyses.sentiment.steps import Form, steps_of
from monitor.analyses.sentiment.study import Findings, Study
from monitor.errors import TooLittleDataError

FEWEST_STEPS = 24
PEER_TITLE = "The index itself"


def calibrate(study: Study, found: Candidates) -> Tables:
    """The table "selection": Boruta's counts for the index and each driver column."""
    if found.columns.columns.empty:
        raise TooLittleDataError("There are no drivers to select from.")
    steps = steps_of(study.index, Form(), study.region.banks, found.columns)
    if len(steps) < FEWEST_STEPS:
        raise TooLittleDataError(
            f"Selection needs {FEWEST_STEPS} steps with every driver, and there are {len(steps)}."
        )
    features, settings = pd.DataFrame(steps.terms[:, 1:], columns=steps.names[1:]), study.settings
    counts = boruta.select_drivers(
        features, pd.Series(steps.end), settings.selection, settings.seed, study.executor
    )
    table = counts.reset_index(names="driver").assign(
        title=[found.titles.get(name, PEER_TITLE) for name in counts.index],
        repeats=settings.selection.repeats,
        period=steps.arrivals[-1],
    )
    return {"selection": table}


def chosen(calibration: Tables, found: Candidates, keep_share: float) -> list[str]:
    """The stored choice, among the columns that there are now."""
    if "selection" not in calibration:
        return []
    table = calibration["selection"]
    kept = table.loc[table["important"] + table["weak"] >= keep_share * table["repeats"], "driver"]
    return [column for column in found.titles if column in set(kept)]


def findings(calibration: Tables, found: Candidates) -> Findings:
    if "selection" not in calibration:
        possible = found.titles and len(found.columns.dropna()) >= FEWEST_STEPS
        advice = "Drivers have not been selected yet: run `monitor calibrate`."
        return Findings(notes=[advice] if possible else [])
    table = calibration["selection"]
    rows = [
        ("selection", f"{line['driver']}/{verdict}", line["period"], line[verdict], line["title"])
        for line in table.to_dict("records")
        for verdict in ("important", "weak")
    ]
    unseen = ", ".join(sorted(set(found.titles) - set(table["driver"])))
    notes = [f"The stored selection has not seen {unseen}: run `monitor calibrate`."]
    return Findings(rows=rows, tables={"selection": table}, notes=notes if unseen else [])
