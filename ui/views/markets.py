"""Market states: which pattern of correlations the stock market is in, and how it got there."""

import streamlit as st

from monitor import page
from monitor.charts.markets import structure, timeline, typical

APPROACHES = {
    "standard": "Standard",
    "covariance": "Covariance",
    "correlation": "Correlation",
    "dyad": "Leading dyad",
}
MEANINGS = {
    "standard": "Plain correlations, which mostly follow how strongly all stocks move together.",
    "covariance": "Correlations after the market's common motion is removed from raw returns.",
    "correlation": "Correlations after the market's common motion is removed from scaled returns.",
    "dyad": "Which stocks take part in the market's common motion. Hindsight only.",
}

results = page.open_analysis(
    "markets",
    lead="Which pattern of correlations the stock market is in, and when it changed.",
    dataset="Market",
)
with page.controls():
    approach = page.switch("Approach", APPROACHES, key="approach")
    page.text(MEANINGS[approach], quiet=True)
live = results.values("markets.live_state", approach)


def latest(indicator: str, form: str) -> str:
    """The indicator's newest value, as text."""
    values = results.values(f"markets.{indicator}", approach)["value"]
    return form.format(values.iloc[-1]) if len(values) else "none"


def show_tiles() -> None:
    end, through = live["period"].iloc[-1], results.run.data_through
    page.show_stats(
        [
            page.Stat("Live state", latest("live_state", "{:.0f}"), f"epoch to {end}"),
            page.Stat("Confidence", latest("live_confidence", "{:.0%}"), "of half-markets agree"),
            page.Stat("Novelty", latest("novelty", "{:.0f}"), "percentile of earlier epochs"),
            page.Stat(
                "Mean correlation", latest("live_mean_correlation", "{:.2f}"), "in that epoch"
            ),
            page.Stat("Provisional state", latest("provisional_state", "{:.0f}"), f"to {through}"),
        ]
    )


def show_timeline() -> None:
    page.draw(timeline.states_through_time, results, approach)
    page.draw(timeline.mean_correlation, results, approach)


def show_moves() -> None:
    if live.empty:
        page.text("Novelty and sector moves come with live states.", quiet=True)
        return
    page.draw(timeline.novelty, results, approach)
    ends = results.values("markets.sector_move", f"{approach}/*")["period"]
    if ends.empty:
        page.text("To see which sectors moved, put sectors.csv beside the prices.", quiet=True)
    else:
        page.draw(
            structure.sector_moves,
            results,
            approach,
            page.choose_period(list(ends), label="Epoch to"),
        )


def show_map() -> None:
    page.draw(structure.epoch_map, results, approach)
    left, right = st.columns(2, gap="large")
    with left:
        page.draw(structure.transitions, results, approach, False)
    if f"{approach}/live_transitions" in results.table_names and len(live) > 1:
        with right:
            page.draw(structure.transitions, results, approach, True)


def show_fit() -> None:
    left, right = st.columns(2, gap="large")
    with left:
        page.draw(structure.quotients, results, approach)
    with right:
        if not results.values("markets.subset_agreement", f"{approach}/*").empty:
            page.draw(structure.subset_agreement, results, approach)
        elif approach != "dyad":
            page.note("To test the states on random draws of stocks, run “monitor calibrate”.")


def show_ticks() -> None:
    names = {"period": "Date", "subject": "Ticker", "value": "Log return", "label": "Why"}
    ticks = results.values("markets.suspect_tick").sort_values("period", ascending=False)
    page.show_table(
        ticks[list(names)].rename(columns=names),
        title="Suspect ticks",
        how_to_read="Large moves that one stock made alone. Many are real news. No return is "
        "changed: the stock only sits out that epoch's live reading. Correct errors in the file.",
        formats={"Log return": "%+.2f"},
        if_empty="No return is suspect.",
    )


if not live.empty:
    show_tiles()
page.sections(
    {
        "Timeline": show_timeline,
        "What moved": show_moves,
        "Typical states": lambda: page.draw(typical.typical_states, results, approach),
        "Map and transitions": show_map,
        "Number of states": show_fit,
        "Suspect ticks": show_ticks,
    }
)
