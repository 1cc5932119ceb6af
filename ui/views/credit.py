"""The credit cycle: the gap and the buffer guide, the red zone, and the other countries."""

from monitor import page
from monitor.alerts.rules import rulebook
from monitor.alerts.track_record import worth_of
from monitor.analyses.contract import Unit
from monitor.charts import credit as charts

results = page.open_analysis(
    "credit",
    lead="Where are we in the credit cycle, and what should the buffer be?",
    dataset="Country",
)
page.finding()


def show_worth(indicator: str) -> None:
    """State the record of each rule on an indicator."""
    with page.database().reading() as connection:
        for rule in rulebook(page.settings()).rules.values():
            if rule.indicator == indicator and rule.applies_to(results.dataset):
                worth = worth_of(connection, rule, results.dataset)
                page.text(f"Alert: “{rule.heading}”. {worth}", quiet=True)


def gap_and_guide() -> None:
    page.finding(page.finding_of(results, "buffer_guide"))
    page.draw(charts.ratio_and_trend, results)
    page.draw(charts.gap, results)
    page.draw(charts.guide, results)
    show_worth("credit.gap")


def red_zone() -> None:
    page.finding(page.finding_of(results, "household_change"))
    if results.values("credit.*_change").empty:
        page.note("Neither household nor business credit is loaded for three years.")
    else:
        page.draw(charts.credit_changes, results)
    if results.values("credit.house_price_growth").empty:
        page.note("Real house prices are not loaded for three years.")
    else:
        page.draw(charts.house_prices, results)
    show_worth("credit.red_zone")


def other_countries() -> None:
    gaps = results.values("credit.country_gap").set_index("subject")["value"]
    period, country = results.run.data_through, results.dataset.upper()
    if len(gaps) < 2:
        page.finding(f"No other country's credit is loaded for {period}.")
        return
    gap = results.values("credit.gap")["value"].iloc[-1]
    page.finding(
        f"In {period} the credit gap was {Unit.POINTS.level(gap)} in {country}, and higher in "
        f"{(gaps > gap).sum()} of {len(gaps) - 1} other countries. It was highest in "
        f"{gaps.idxmax()}, at {Unit.POINTS.level(gaps.max())}."
    )
    page.draw(charts.countries, results)


page.sections(
    {"Gap and guide": gap_and_guide, "Red zone": red_zone, "Other countries": other_countries}
)
