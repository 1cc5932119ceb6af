"""Banks: the quarter's queue, the directory, and every review."""

from typing import Any

import pandas as pd
import streamlit as st

from monitor import page
from monitor.charts.vulnerability import ranked_periods
from monitor.core.words import capitalised, counted
from monitor.filings.ratios import RATIOS
from monitor.supervision.directory import FATES, MAIN_RATIOS, matching
from monitor.supervision.reviews import LAPSED, NO_REVIEW, QUEUE, STATUSES, queue_of, with_reviews

ANY = "any"
# By column, its heading and what its value is multiplied by.
FIGURES = {
    "rank": ("rank", 1),
    "total_assets": ("assets, millions", 0.001),
    **{name: (f"{RATIOS[name].title}, %", 100) for name in MAIN_RATIOS},
}
FORMATS = {heading: "%,.1f" if by == 100 else "%,.0f" for heading, by in FIGURES.values()}

results = page.open_analysis(
    "vulnerability",
    heading="Banks and reviews",
    lead="Find any bank, and see which ones await a review. A row opens its bank.",
    dataset="Banking system",
)
page.finding()
latest, reviews = page.directory(results), page.reviews_of(results)


def show(banks: pd.DataFrame, columns: list[str], period: str | None = None, **how: Any) -> None:
    scaled = {heading: banks[name] * by for name, (heading, by) in FIGURES.items()}
    banks = banks.assign(**scaled, id=banks.index, due=banks["due"].fillna("").astype("str"))
    page.show_table(
        banks.replace({"review": {NO_REVIEW: ""}})[[*columns, "id"]],
        formats=FORMATS,
        on_click=lambda row: page.open_bank(results, banks.index[row], period),
        **how,
    )


def queue() -> None:
    waiting = queue_of(latest, reviews)
    counts = waiting["queue"].value_counts()
    reasons = ", ".join(f"{counts[reason]:,} {reason}" for reason in QUEUE if reason in counts)
    page.finding(
        f"The queue for {latest.period} holds {counted(len(waiting), 'bank')}: {reasons}."
        if reasons
        else f"No bank awaits a review in {latest.period}."
    )
    show(
        waiting,
        ["name", "queue", "rank", "why", "review", "owner", "due", "place", "assets, millions"],
        title="The queue",
        how_to_read="The most pressing first. A bank leaves it when a step is recorded, and comes "
        "back if it gets clearly worse or its review is overdue.",
        wrapped="why",
    )


def directory() -> None:
    with page.controls():
        period = page.choose_period(ranked_periods(results))
        name = st.text_input("Name or id", key="name", bind="query-params", width=200)
        banks = with_reviews(page.directory(results, period), reviews)
        options = {
            "place": sorted(set(banks["place"])),
            "size": list(banks.sort_values("total_assets")["size"].unique()),
            "fate": FATES,
            "review": [NO_REVIEW, *STATUSES, LAPSED],
        }
        chosen = {
            key: page.choose(capitalised(key), [ANY, *filter(None, texts)], key=key, width=140)
            for key, texts in options.items()
        }
        headings = {ANY: ANY} | {column: heading for column, (heading, _) in FIGURES.items()}
        with st.container(horizontal=True, width="content"):
            figure = page.choose("Figure", headings, key="figure", width=160)
            limits = [limit(figure, "Above"), limit(figure, "Below")]
    chosen = {column: text for column, text in chosen.items() if text != ANY}
    # A bank that is looked for by name may be long gone.
    shown = matching(banks if name.strip() else banks[banks["filed"]], name, chosen, *limits)
    others = (~shown["filed"]).sum()
    page.finding(
        f"This lists {shown['filed'].sum():,} of the {banks['filed'].sum():,} banks of {period}"
        + (f", and {others:,} of other periods." if others else ".")
    )
    years = shown["first_period"].str[:4] + " to " + shown["last_filing"].str[:4]
    show(
        shown.assign(years=years.str.removeprefix(" to ")),
        ["name", "rank", "place", "assets, millions", "fate", "review", *[*FORMATS][2:], "years"],
        period,
        title="The directory",
        how_to_read="Rank 1 is the weakest, and a bank that failed before its filing was published "
        "has none. Fate and review are the latest known.",
        if_empty="No bank matches.",
    )


def limit(figure: str, side: str) -> dict[str, float]:
    if figure == ANY:
        return {}
    typed = st.number_input(side, value=None, key=side.lower(), bind="query-params", width=90)
    return {} if typed is None else {figure: typed / FIGURES[figure][1]}


def all_reviews() -> None:
    overdue = sum(review.is_overdue for review in reviews)
    escalated = sum(review.state == "escalated" for review in reviews)
    page.finding(
        f"Reviews are on record for {counted(len(reviews), 'bank')}: {escalated:,} escalated, "
        f"and {overdue:,} overdue."
        if reviews
        else "No review is on record. Open a bank to record the first step."
    )
    newest = sorted(reviews, key=lambda review: review.latest.made_at, reverse=True)
    rows = [
        {
            "name": review.name,
            "review": review.state + ", overdue" * review.is_overdue,
            "note": review.latest.note,
            "owner": review.latest.owner,
            "due": str(review.latest.due or ""),
            "since then": review.fate or "; ".join(review.worse),
            "by": review.latest.author,
            "when": review.latest.made_at,
            "id": review.bank,
        }
        for review in newest
    ]
    page.show_table(
        pd.DataFrame(rows),
        title="Each bank's latest step",
        wrapped="note",
        on_click=lambda row: page.open_bank(results, newest[row].bank),
    )


page.sections({"Queue": queue, "Directory": directory, "Reviews": all_reviews})
