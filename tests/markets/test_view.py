"""The view of market states, in a real browser."""

import re

import pytest

from monitor.charts import palette
from tests.markets.helpers import DAYS, prices_of, sectors_of, simulate
from tests.page import browsing

RETURNS = simulate(["calm"] * 12 + ["crisis", "calm"], stocks=24)
CRISIS = str(RETURNS.index[13 * DAYS - 1].date())


@pytest.mark.skipif(not browsing.CHROMIUM, reason="Chromium is not installed")
def test_the_view_opens_with_its_finding_and_its_tiles_follow_the_chosen_epoch(monitor, home):
    (folder := home / "inbox/prices/test").mkdir(parents=True)
    prices_of(RETURNS).to_csv(folder / "prices.csv")
    listing = "".join(f"{ticker},{sector}\n" for ticker, sector in sectors_of(RETURNS).items())
    (folder / "sectors.csv").write_text(f"ticker,sector\n{listing}")
    monitor("refresh")
    with browsing.reading(home, width=1024) as reader:
        reader.open("markets")
        tiles = reader.tab.locator("dl.stats").first
        assert "had a correlation of" in reader.tab.locator(".finding").inner_text()
        plain = " ".join(reader.text.lower() for _ in reader.sections())
        assert not [word for word in ("epoch", "novelty", "deviation", "dyad") if word in plain]
        assert "Crisis" not in tiles.inner_text()
        reader.choose("Weeks to", CRISIS)
        assert "Crisis" in tiles.inner_text() and CRISIS in tiles.inner_text()
        assert "can fall in two states" in reader.text
        reader.act(reader.tab.get_by_role("tab", name="What moved").click)
        assert CRISIS in reader.tab.locator(".finding").inner_text()
        bars = reader.tab.locator(".mark-rect.role-mark path").evaluate_all(
            "bars => bars.map(bar => bar.getAttribute('fill'))"
        )
        assert bars == [palette.RED] * 8  # every pair rose
        reader.act(reader.tab.get_by_text("For specialists").click)
        assert f"Live state of the epoch to {CRISIS}: Crisis" in reader.text
        reader.act(reader.tab.get_by_text("Covariance").click)
        name = re.search(rf"epoch to {CRISIS}: (.*?)\.", reader.text)[1]
        assert "a crisis can still lift it" in reader.text
        assert f"Live: {name}" in reader.tab.locator("svg.marks text").all_text_contents()
