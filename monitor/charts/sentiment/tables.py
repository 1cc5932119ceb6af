"""The sentiment page's tables."""

import pandas as pd

from monitor.analyses.sentiment.record import summarise_scores
from monitor.charts.figure import Results
from monitor.charts.sentiment import parts

_OVERALL = {"fitted_steps": "Steps", "log_likelihood": "Log-likelihood", "aic": "AIC", "bic": "BIC"}
_TERMS = {
    "nu": "Speed of switching, ν",
    "constant": "Own leaning, α₀",
    "peer": "Peers",
    "peer-positive": "Peers, easing",
    "peer-negative": "Peers, tightening",
    "lag-positive": "Peers a quarter before, easing",
    "lag-negative": "Peers a quarter before, tightening",
}


def record(results: Results, origin: str, since: str) -> pd.DataFrame:
    scores = results.table("past-forecasts").query("origin == @origin and period >= @since")
    summary = summarise_scores(scores)
    titles = ["Forecast", "Surveys", "CRPS", "Inside 90% band", "This forecast's gain", "p-value"]
    summary["forecast"] = summary["forecast"].map(parts.FORECASTS)
    return summary.drop(columns="origin").set_axis(titles, axis=1)


def estimated(results: Results) -> list[str]:
    """The models that have a quasi-likelihood estimate, simplest first."""
    names = results.values("sentiment.log_likelihood")["subject"]
    return sorted((name for name in names if not name.endswith("-exact")), key=_place)


def comparison(results: Results) -> pd.DataFrame:
    columns = {
        title: results.values(f"sentiment.{name}").set_index("subject")["value"]
        for name, title in _OVERALL.items()
    }
    table = pd.DataFrame(columns)
    table = table.loc[sorted(table.index, key=_place)]
    return table.rename(index=parts.model_title).reset_index(names="Model")


def term_titles(results: Results, model: str) -> dict[str, str]:
    rows = results.values("sentiment.coefficient", f"{model}/*")
    own = dict(zip(rows["subject"].str.removeprefix(f"{model}/"), rows["label"], strict=True))
    return {term: title for term, title in _TERMS.items() if term in own} | {
        term: title for term, title in own.items() if term not in _TERMS
    }


def coefficients(results: Results, model: str) -> pd.DataFrame:
    sources = {
        "Estimate": ("coefficient", model),
        "Standard error": ("standard_error", model),
        "Exact estimate": ("coefficient", f"{model}-exact"),
        "Its standard error": ("standard_error", f"{model}-exact"),
    }
    columns = {title: by_part(results, *source) for title, source in sources.items()}
    titles = term_titles(results, model)
    return pd.DataFrame(columns).loc[list(titles)].rename(index=titles).reset_index(names="Term")


def validation(results: Results, model: str) -> pd.DataFrame:
    errors = by_part(results, "validation_error", model)
    runs = {"one-step": "One step ahead", "no-change": "No change", "free-running": "Running free"}
    return pd.DataFrame(
        {
            "Validation": way.capitalize(),
            **{name: errors[f"{way}/{run}"] for run, name in runs.items()},
        }
        for way in ("forward", "backward")
        if f"{way}/one-step" in errors
    )


def by_part(results: Results, indicator: str, model: str) -> "pd.Series[float]":
    """A model's values of one indicator, by the rest of their subjects."""
    rows = results.values(f"sentiment.{indicator}", f"{model}/*")
    return rows["value"].set_axis(rows["subject"].str.removeprefix(f"{model}/"))


def _place(name: str) -> tuple[bool, bool, str]:
    return not name.startswith("model"), name.startswith("all"), name.replace("-exact", " ")
