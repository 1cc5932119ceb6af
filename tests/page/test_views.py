import csv
import re

import pytest

from monitor.overview.headlines import readings
from monitor.settings import load_settings
from monitor.store.database import open_database
from monitor.store.published import Published
from tests.page.browsing import run_monitor, served
from tests.page.helpers import A_YEAR_AGO, TRAP, TRAPPED_BOOK

VIEWS = 10
INJECTED = ".injected, img[src*=injected], a[href=injected]"


@pytest.fixture(scope="module")
def address(demo_home):
    with served(demo_home) as address:
        yield address


@pytest.fixture
def reader(reader_at, address):
    return reader_at(address)


def headlines(home):
    with open_database(load_settings(home)) as database:
        return readings(Published.as_of(database))


def test_every_view_draws_says_simulated_and_keeps_names_as_text(reader, demo_home):
    showing_names = set()
    for place in reader.open().tour():
        assert "All of this data is simulated" in reader.text, place
        assert reader.tab.locator(INJECTED).count() == 0, place
        charts = reader.tab.get_by_test_id("stVegaLiteChart").filter(visible=True).count()
        assert reader.tab.get_by_role("button", name="CSV").count() >= charts, place
        if TRAP[:20] in reader.text:
            showing_names.add(place)
    assert len(reader.views()) == VIEWS
    assert len(showing_names) >= 4
    own = (reader.address, "data:", "blob:")
    assert [url for url in reader.requests if "injected" in url or not url.startswith(own)] == []
    assert "Traceback" not in (demo_home / "ui.log").read_text()


def test_the_overview_shows_each_headline_on_one_screen(reader, demo_home):
    text = reader.open().text
    for reading in headlines(demo_home):
        assert reading.sentence in text
    assert TRAPPED_BOOK in text
    legend = reader.tab.locator(".board .legend").bounding_box()
    assert legend["y"] + legend["height"] < reader.tab.viewport_size["height"]


def test_the_as_of_date_follows_the_reader_from_view_to_view(reader):
    now = reader.open().text
    then = reader.open(f"?as_of={A_YEAR_AGO}").text
    assert TRAPPED_BOOK in now and TRAPPED_BOOK not in then
    reader.go_to("Market states")
    assert f"As it stood on {A_YEAR_AGO}" in reader.text
    assert f"as_of={A_YEAR_AGO}" in reader.tab.url
    assert re.search(r"Data through (\S+)", reader.text)[1] <= str(A_YEAR_AGO)


def test_a_date_before_any_run_says_so(reader):
    assert "Nothing had been computed by 2001-02-03" in reader.open("loans?as_of=2001-02-03").text


def test_an_address_brings_back_the_same_view(reader, reader_at, address):
    reader.open("changes")
    reader.act(reader.tab.get_by_role("tab", name="One headline").click)
    first = reader.text
    reader.choose("Headline", "Stocks moving together")
    colleague = reader_at(address).open(reader.tab.url.removeprefix(f"{address}/"))
    assert first != reader.text == colleague.text


def test_choices_that_are_not_on_offer_fall_back_to_the_defaults(reader):
    default = reader.open("sentiment").text
    assert reader.open("sentiment?dataset=none&section=none&as_of=never").text == default


def test_a_download_holds_the_numbers_with_formulas_made_inert(reader):
    reader.open("changes?section=Inputs+and+settings")
    with reader.tab.expect_download() as download:
        reader.tab.get_by_role("button", name="CSV").first.click()
    assert download.value.suggested_filename == "restated-inputs-simulated.csv"
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert rows and all(row["name"].startswith(f"'{TRAP}") for row in rows if row["name"])


def test_an_empty_database_says_what_to_do(reader_at, home):
    with served(home) as address:
        reader = reader_at(address).open()
        for view in reader.views():
            reader.go_to(view)
            assert re.search("“monitor (refresh|backtest)”", reader.text), view


def test_every_view_draws_every_dataset_of_the_real_inbox(shared_data, reader_at, home):
    run_monitor(home, "refresh", shared_data / "vintage-2017", "--known-at", "2017-04-15")
    run_monitor(home, "refresh", shared_data / "inbox")
    with served(home) as address:
        reader = reader_at(address).open()
        assert "simulated" not in reader.text
        assert len(list(reader.tour())) > VIEWS
        for analysis, dataset in {(r.run.analysis, r.run.dataset) for r in headlines(home)}:
            assert list(reader.open(f"{analysis}?dataset={dataset}").sections())
    assert "Traceback" not in (home / "ui.log").read_text()
