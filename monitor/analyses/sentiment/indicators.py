"""What the survey itself says: the index, its runs of easing, the reasons given, recessions."""

import pandas as pd

from monitor.analyses.sentiment import survey
from monitor.analyses.sentiment.information import RegionData, RegionResults, sharp_limit
from monitor.analyses.sentiment.settings import SentimentSettings
from monitor.analyses.sentiment.spec import LONG_RUN
from monitor.core.words import first_few


def add_survey(results: RegionResults, data: RegionData) -> None:
    """Add the index, its runs of easing, the reasons that banks give, and recessions."""
    _add_quarters(results, "dics", data.index)
    _add_quarters(results, "easing_run", easing_runs(data.index))
    _add_quarters(results, "long_easing", long_easing(data.index))
    if data.signals_only:
        return
    before = data.index.shift()
    limits = before.map(lambda start: sharp_limit(start, data.settings.sharp_fall))
    is_sharp = (data.index <= limits + 1e-9) & (data.index < 0)
    _add_quarters(
        results, "sharp_tightening", (1.0 * is_sharp).where((data.index - before).notna())
    )
    for title, reason in data.region.reasons.items():
        if all(name in data.pool for name in reason.series):
            sides = pd.concat([survey.by_quarter(data.pool[n]) for n in reason.series], axis=1)
            net = sides.sort_index().sum(axis=1, skipna=False) * reason.scale + 0.0
            _add_quarters(results, "reason", net, title)
    if data.region.recessions in data.pool:
        results.tables["recessions"] = _recessions(data)
    results.notes.extend(_notes(data))


def easing_runs(index: pd.Series) -> pd.Series:
    """How many surveys in a row have eased. A missing quarter ends the count."""
    easing = index > 0
    return easing.groupby((~easing).cumsum()).cumsum().where(index.notna())


def long_easing(index: pd.Series) -> pd.Series:
    """The mean of the last `LONG_RUN` surveys if all of them eased, and otherwise 0."""
    mean = index.rolling(LONG_RUN).mean()
    return mean.where(easing_runs(index) >= LONG_RUN, 0.0).where(index.notna())


def _add_quarters(results: RegionResults, name: str, values: pd.Series, subject: str = "") -> None:
    results.rows.add_many(name, subject, values.index.astype(str), values.to_numpy())


def _recessions(data: RegionData) -> pd.DataFrame:
    """Each recession's first day, and the first day after it."""
    flags = data.pool[data.region.recessions]
    inside, days = flags.to_numpy() > 0, pd.Series(flags.index)
    spans = pd.DataFrame({"start": days, "end": days.shift(-1).fillna(days.iloc[-1])})
    spells = spans[inside].groupby((~inside).cumsum()[inside])
    recessions = spells.agg(start=("start", "first"), end=("end", "last")).astype("datetime64[s]")
    return recessions[recessions["end"] > data.quarters[0].start_time].reset_index(drop=True)


def _notes(data: RegionData) -> list[str]:
    wanted = [*data.region.forecast_drivers.values(), *data.region.drivers.values()]
    absent = sorted({driver.series for driver in wanted if driver.enabled} - set(data.pool))
    gaps = data.quarters[data.index.isna()].astype(str)
    notes = (
        [f"Drivers that are not loaded, and so left out: {', '.join(absent)}."] if absent else []
    )
    if data.region.series != data.named_series:
        notes.append(
            f"The survey is read from {data.region.series}, which is weighted in another way than"
            f" {data.named_series} and reaches further. The two are not spliced."
        )
    shown = [
        data.region.recessions,
        *(n for reason in data.region.reasons.values() for n in reason.series),
    ]
    defaults = {
        name for region in SentimentSettings().regions.values() for name in region.series_names()
    }
    if unknown := sorted(set(shown) - set(data.pool) - defaults - {""}):
        notes.append(f"Series for the charts that are not loaded: {', '.join(unknown)}.")
    if len(gaps):
        listed = first_few(list(gaps), 8)
        notes.append(f"There is no survey for {listed}. No step is fitted or scored across a gap.")
    return notes
