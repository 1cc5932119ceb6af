"""Market states: which pattern of correlations the stock market is in, and how it got there."""

import numpy as np
import pandas as pd

from monitor import page
from monitor.charts import markets
from monitor.charts.markets import states as state_charts
from monitor.core.words import capitalised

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
TERMS = {
    "Epoch": "The stretch of trading days behind one reading, by default 42.",
    "State": "A cluster of epochs with similar correlations, named by its level or by the sectors "
    "that set it apart from other epochs.",
    "Live": "Found from the epochs up to then. Hindsight uses all, and may group them otherwise.",
    "Confidence": "The share of random halves of the market that give the same live state.",
    "Novelty": "The distance from the nearest known state, in robust standard deviations above "
    "the usual one. Unfamiliarity is the largest of the three approaches'.",
}

results = page.open_analysis(
    "markets",
    lead="Which pattern of correlations the stock market is in, and when it changed.",
    dataset="Market",
)
ends = list(results.values("markets.live_state", "standard")["period"])


def at_end(indicator: str, subject: str, form: str, missing: str = "unknown") -> str:
    """The chosen epoch's value and label, as `form` writes them."""
    rows = results.values(f"markets.{indicator}", subject, end)
    if rows.empty:
        return missing
    value, label = rows["value"].iloc[0], rows["label"].iloc[0]
    # Runs stored before states had names have only the numbers.
    return form.format(value=value, name=capitalised(label) or f"State {value:.0f}")


def show_tiles() -> None:
    days = results.values("markets.unfamiliar_day", "*", end).sort_values("value", ascending=False)
    odd = at_end("unfamiliarity", "", "scores {value:z.1f}, where 0 is usual", "")
    mean = at_end("live_mean_correlation", "standard", "{value:.2f}")
    usual = at_end("usual_correlation", "standard", "{value:.2f} is usual", "")
    page.show_stats(
        [
            page.Stat("State", at_end("live_state", "standard", "{name}"), f"weeks to {end}"),
            confidence("standard"),
            page.Stat("Mean correlation", mean, usual),
            page.Stat("Structure", at_end("unfamiliarity", "", "{name}"), odd),
        ]
    )
    page.text(
        "A state is named for the average of all the weeks that resemble these, against what was "
        "usual until then. So the same correlation can fall in two states.",
        quiet=True,
    )
    if len(days):
        page.text(f"The days that add most to the structure's score: {', '.join(days['subject'])}.")
    page.text(at_end("live_state_age", "correlation", "The pattern among sectors: {name}.", ""))


def confidence(approach: str) -> page.Stat:
    share = at_end("live_confidence", approach, "{value:.0%}")
    return page.Stat("Confidence", share, "of halves of the market agree")


def show_history() -> None:
    if ends:
        page.finding(page.finding_of(results, period=end))
    page.draw(markets.moving_together, results)
    if not results.values("markets.unfamiliarity").empty:
        page.draw(markets.unfamiliarity, results)


def show_moves(approach: str = "standard") -> None:
    if not ends or approach == "dyad":
        page.text("Sector moves come with live states.", quiet=True)
    elif results.values("markets.sector_move", f"{approach}/*", end).empty:
        page.text("To see which sectors moved, put sectors.csv beside the prices.", quiet=True)
    else:
        page.draw(state_charts.sector_moves, results, approach, end)


def show_what_moved() -> None:
    moves = results.values("markets.sector_move", "standard/*", end).sort_values("value", key=abs)
    words = f"No move of sectors is known for the weeks to {end}." if ends else ""
    for pair, move in moves[["label", "value"]].tail(1).to_numpy():
        words = f"In the weeks to {end}, correlation moved most for {pair}: by {move:+.2f}."
    page.finding(words)
    show_moves()


def show_suspects() -> None:
    ticks = results.values("markets.suspect_tick").sort_values("period", ascending=False)
    moves = {
        "Date": ticks["period"],
        "Ticker": ticks["subject"],
        "Move": np.expm1(ticks["value"]).round(2),
        "Why": ticks["label"],
    }
    by_then = f", of which {(ticks['period'] <= end).sum():,} by {end}" * (
        end not in ("", *ends[-1:])
    )
    page.finding(f"Prices that are suspect, over the whole history: {len(ticks):,}{by_then}.")
    page.show_table(
        pd.DataFrame(moves),
        title="Suspect prices",
        how_to_read="Large moves that a stock made alone, or by the ratio of a split. Many are "
        "real news. Each stock is left out of that one reading. Correct errors in the file.",
        formats={"Move": "percent"},
        if_empty="No price is suspect.",
    )


def show_approach() -> None:
    with page.controls():
        approach = page.switch("Approach", APPROACHES, key="approach")
        page.text(MEANINGS[approach], quiet=True)
    if ends and approach != "dyad":
        show_live_state(approach)
    page.sections(
        {
            "Timeline": lambda: show_timeline(approach),
            "Novelty": lambda: show_novelty(approach),
            "Typical states": lambda: show_typical_states(approach),
            "Map and transitions": lambda: show_map(approach),
            "Number of states": lambda: show_fit(approach),
        },
        key="detail",
    )


def show_live_state(approach: str) -> None:
    name = markets.live_state_name(results, approach, end)
    then = at_end("live_state", approach, "{name}")
    former = "" if name == then else f" It was then called “{then}”."
    page.text(f"Live state of the epoch to {end}: {name}.{former}")
    page.show_stats(
        [
            confidence(approach),
            page.Stat("Age", at_end("live_state_age", approach, "{value:.0f}"), "months"),
            page.Stat("Novelty", at_end("novelty_excess", approach, "{value:z.1f}"), "deviations"),
        ]
    )
    provisional = results.values("markets.provisional_state", approach)
    for day, name in zip(provisional["period"], provisional["label"], strict=True):
        if name and end == ends[-1] and day > end:
            page.text(f"Provisionally, the days to {day} are nearest to “{name}”.", quiet=True)


def show_timeline(approach: str) -> None:
    page.draw(markets.states_through_time, results, approach, end)
    page.draw(markets.mean_correlation, results, approach)


def show_novelty(approach: str) -> None:
    if ends and approach != "dyad":
        page.draw(markets.novelty, results, approach)
    show_moves(approach)


def show_typical_states(approach: str) -> None:
    page.draw(state_charts.correlation_by_state, results, approach)
    page.draw(state_charts.typical_states, results, approach)
    if "standard/whole_period" in results.table_names:
        page.draw(state_charts.whole_period, results)


def show_map(approach: str) -> None:
    page.draw(state_charts.epoch_map, results, approach, end)
    page.draw(state_charts.transitions, results, approach, False)
    if len(ends) > 1 and approach != "dyad":
        page.draw(state_charts.transitions, results, approach, True)


def show_fit(approach: str) -> None:
    page.draw(state_charts.quotients, results, approach)
    if not results.values("markets.subset_agreement", f"{approach}/*").empty:
        page.draw(state_charts.subset_agreement, results, approach)
    elif approach != "dyad":
        page.note("To test the states on random draws of stocks, run “monitor calibrate”.")


page.finding("" if ends else "The prices are too short to say what is usual in this market.")
end = ""
if ends:
    end = page.choose_period(ends, label="Weeks to")
    show_tiles()
page.sections(
    {"Through time": show_history, "What moved": show_what_moved, "Suspect prices": show_suspects}
)
with page.for_specialists(TERMS) as is_open:
    if is_open:
        show_approach()
