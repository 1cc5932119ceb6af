import csv
import json
import os
import re
from codecs import BOM_UTF8
from hashlib import sha256

import pytest

from monitor.core.clock import utc_now
from monitor.overview.messages import Overview
from monitor.settings import load_settings
from monitor.store.database import open_database
from monitor.store.published import Published
from tests.core.helpers import listed, loan_book, write, write_book
from tests.page.browsing import reading, run_monitor
from tests.page.helpers import A_YEAR_AGO, TRAP, TRAPPED_BOOK
from tests.page.walking import draw

VIEWS = 15
LONG_NAME = "Crédit Agricole Mutuel, Caisse Régionale de la Région Numéro "
EVERY_LENDER = """[[rules]]
name = "every-lender"
indicator = "loans.contribution"
subject = "total/*"
above = 0
"""
CELL_PADDING = 16
# Of the widest of some texts, in the lettering of a table's cells.
TEXT_WIDTH = """(grid, texts) => {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = grid.querySelector("canvas").getContext("2d").font;
  pen.font = pen.font.replace(/^(bold|\\d00) /, "");
  return Math.max(...texts.map(text => pen.measureText(text).width));
}"""
INJECTED = ".injected, img[src*=injected], a[href=injected]"


@pytest.fixture
def reader(demo_home):
    with reading(demo_home) as shared:
        yield shared


def overview_of(home):
    with open_database(load_settings(home)) as database:
        overview = Overview.of(Published.as_of(database), utc_now().date())
        return overview, [str(each) for each in overview.key_messages()]


def shows(reader, words):
    return " ".join(words.split()) in " ".join(reader.text.split())


@pytest.mark.slow
def test_every_view_draws_says_simulated_and_keeps_names_as_text(reader):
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


def test_the_overview_opens_with_the_key_messages_and_links_to_its_alerts(reader, demo_home):
    overview, messages = overview_of(demo_home)
    reader.open()
    assert messages and all(shows(reader, each) for each in messages)
    for each in overview.by_importance():  # the state's table has no sentences
        assert shows(reader, each.headline.title if each.headline.spread else each.sentence)
    assert TRAPPED_BOOK in reader.text
    specialists = overview.by_importance(specialist=True)[0].sentence
    assert not shows(reader, specialists)
    reader.act(reader.tab.get_by_text("For specialists").click)
    assert shows(reader, specialists)
    rule = reader.tab.locator(".alerts .rule").last
    title = rule.locator("b").inner_text()
    rule.locator("a").first.click()
    reader.tab.wait_for_url("**/alerts?alert=*")
    reader.tab.get_by_role("heading", name=title).wait_for()


def test_the_as_of_date_follows_the_reader_from_view_to_view(reader):
    now = reader.open().text
    reader.type("As of", A_YEAR_AGO)
    assert TRAPPED_BOOK in now and TRAPPED_BOOK not in reader.text
    assert str(utc_now().date()) in reader.tab.locator(".ribbon").inner_text()  # entered later
    reader.go_to("Market states")
    assert f"As it stood on {A_YEAR_AGO}" in reader.text
    assert f"as_of={A_YEAR_AGO}" in reader.tab.url
    assert re.search(r"Data through (\S+)", reader.text)[1] <= str(A_YEAR_AGO)


def test_an_address_brings_back_the_same_view_with_both_its_dates(reader):
    reader.open("changes").type("Since", "2020-06-30")
    reader.type("As of", "2017-06-30")
    sent = reader.text
    assert (
        reader.open(reader.tab.url.removeprefix(f"{reader.address}/")).text == sent
    )  # a new session
    assert "As it stood on 2017-06-30" in reader.text and "2020-06-30 is after" in reader.text
    reader.go_to("Overview")
    assert "Nothing had been computed by 2017-06-30" in reader.text


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("alerts?alert=9999", "asks for “9999”"),
        ("bank?bank=nobody", "asks for “nobody”"),
        ("loans?period=1066", "asks for “1066”"),
        ("changes?since=2999-01-01", "2999-01-01 is after"),
        ("?as_of=2017-02-30", "“2017-02-30” is not a date"),
    ],
)
def test_an_address_that_names_something_unknown_shows_nothing_in_its_place(reader, path, message):
    assert message in reader.open(path).text
    assert reader.tab.get_by_role("button", name="CSV").count() == 0


def test_the_dataset_holds_between_views_and_names_its_downloads(reader):
    reader.open("loans").choose("Loan book", "injected")
    reader.go_to("Overview")
    reader.go_to("Loan portfolios")
    assert "injected" in reader.tab.url
    name, _ = reader.download(reader.tab.get_by_role("button", name="CSV").first)
    assert re.fullmatch(r"a-injected-img-class-injected-[\w-]+-simulated\.csv", name)


def test_a_download_opens_in_excel_with_formulas_made_inert(reader):
    reader.open("changes?section=Inputs+and+settings")
    _, content = reader.download(reader.tab.get_by_role("button", name="CSV").first)
    assert content.startswith(BOM_UTF8)
    rows = list(csv.DictReader(content.decode("utf-8-sig").splitlines()))
    assert rows and all(row["name"].startswith(f"'{TRAP}") for row in rows if row["name"])


def test_a_banking_system_holds_between_views_and_sentiment_opens_on_fresh_data(reader, demo_home):
    runs = [each.run for each in overview_of(demo_home)[0].readings]
    surveys = {run.dataset: run.data_through for run in runs if run.analysis == "sentiment"}
    assert f"Data through {max(surveys.values())}" in reader.open("sentiment").text
    system = next(run.dataset for run in runs if run.analysis == "herding")
    reader.open(f"herding?dataset={system}").go_to("Vulnerability")
    assert f"dataset={system}" in reader.tab.url


def test_long_names_short_histories_long_lists_and_failed_files_at_1024_pixels(home, monitor):
    book = loan_book([2019, 2020, 2021])
    write_book(home, book.assign(lender=book["lender"].str.replace("Bank ", LONG_NAME)))
    write(home / "monitor.toml", EVERY_LENDER)
    write(home / "inbox/loans/other/broken.csv", "lender,borrower,period,amount\na,b,2020,x")
    monitor("refresh", exits=1)
    with reading(home, width=1024) as reader:
        assert "broken.csv" in reader.open().text
        assert re.search(r"\d+ more of this rule", reader.text)

        drawn = reader.open("loans").tab.locator("svg.marks text").all_text_contents()
        assert "2020" in drawn and not re.search(r"\b(Apr|Jul|Oct)", " ".join(drawn))

        finding = reader.open("changes").tab.locator(".finding").inner_text()
        assert re.search(r"\(d\) went from \S+ in 2020 to \S+ in 2021: .* most by Crédit", finding)
        chart = reader.open("changes?section=One+headline").tab.locator("svg.marks").last
        names = chart.locator("text", has_text="Crédit").all_text_contents()
        assert len(set(names)) == len(names) > 1
        assert chart.locator(".mark-rect.role-mark").bounding_box()["width"] > 200
        name, content = reader.download(reader.button("CSV").last)
        rows = list(csv.DictReader(content.decode("utf-8-sig").splitlines()))
        assert name.startswith("who-or-what-pushed-it") and len(name) < 64
        assert len(rows) == len(names) and all(LONG_NAME in row["name"] for row in rows)


def test_each_verdict_is_in_sight_and_whole_at_1280_pixels(demo_home, monkeypatch):
    monkeypatch.setenv("MONITOR_HOME", str(demo_home))
    [table] = draw("records").app.dataframe
    widths = {name: kept.get("width") for name, kept in json.loads(table.proto.columns).items()}
    with reading(demo_home, width=1280) as reader:
        grid = reader.open("records").tab.get_by_test_id("stDataFrame")
        needed = grid.evaluate(TEXT_WIDTH, list(table.value["verdict"]))
        assert needed + CELL_PADDING <= widths["verdict"]
        assert widths["rule"] + widths["kind"] + widths["verdict"] < grid.bounding_box()["width"]


def test_the_state_of_the_system_leaves_room_for_its_names_at_1024_pixels(demo_home):
    with reading(demo_home, width=1024) as reader:
        assert reader.open().tab.locator(".state .name").first.bounding_box()["width"] > 120


@pytest.mark.parametrize("view", ["", "changes", "editions"])
def test_a_view_fits_a_phone(demo_home, view):
    with reading(demo_home, width=390) as reader:
        main = reader.open(view).tab.get_by_test_id("stMain")
        assert main.evaluate("main => main.scrollWidth") <= 390


def test_from_an_empty_page_to_an_approved_briefing(reader_at, home, monitor):
    with reading(home) as shared:
        reader = reader_at(shared.address)  # in a tab of its own, whose clock is put forward
        reader.tab.clock.install()
        assert str(home / "inbox/loans/<book>") in reader.open().text
        for view in reader.views():
            reader.go_to(view)
            assert re.search("“monitor (refresh|backtest)”", reader.text), view
        misplaced = write(home / "inbox/loans.csv", loan_book([2020]).to_csv(index=False))
        monitor("refresh", exits=1)
        reader.go_to("Overview")
        assert "loans.csv was not loaded" in reader.text

        misplaced.unlink()
        write_book(home, loan_book([2020, 2021]))
        monitor("refresh")
        reader.tab.clock.fast_forward("01:00")
        reader.act(reader.tab.get_by_role("button", name="Show them").click)
        assert "None of the data is current" in reader.text

        reader.go_to("Briefings")
        box, button = reader.tab.get_by_role("textbox", name="Commentary"), reader.button
        box.fill("We are **calm**.")
        reader.tab.get_by_role("textbox", name="Your name").fill("Ann")
        reader.act(button("Save draft").click)
        button("Approve").wait_for()
        assert reader.tab.frame_locator("iframe").locator("strong").inner_text() == "calm"
        box.fill("We are not.")
        reader.act(button("Approve").click)
        assert "differs from the saved draft" in reader.text
        box.fill("We are **calm**.")
        assert "Approve edition 1" in reader.confirm("Approve")
        reader.tab.get_by_text("Approved by Ann").wait_for()
        _, content = reader.download(button("Word"))
    [edition] = listed(monitor, "editions")
    assert sha256(content).hexdigest() == edition["sha256"]["docx"]


def test_what_a_reader_writes_outlasts_a_colleagues_draft_and_approval(home, monitor):
    write_book(home, loan_book([2020]))
    monitor("refresh")
    with reading(home) as reader:
        box = reader.open("editions").tab.get_by_role("textbox", name="Commentary")
        box.fill("Mine.")
        reader.tab.get_by_role("textbox", name="Your name").fill("Ann")
        monitor("editions", "draft", "--sections", "")
        reader.button("Save draft").click(click_count=2, delay=150)
        reader.button("Approve").wait_for()
        assert [each["commentary"] for each in listed(monitor, "editions")] == ["", "Mine."]
        box.fill("Second thoughts.")
        reader.act(box.blur)
        reader.go_to("Alerts")
        reader.go_to("Briefings")
        assert box.input_value() == "Second thoughts."

        newer = write(home / "newer.md", "Newer.")
        monitor("editions", "draft", "--revise", 2, "--commentary", newer, "--by", "Cy")
        reader.act(reader.button("Save draft").click)
        assert shows(reader, "Cy saved edition 2 again") and box.input_value() == "Newer."
        assert shows(reader, "what you wrote was not saved: Second thoughts.")
        assert listed(monitor, "editions")[1]["commentary"] == "Newer."

        box.fill("Third thoughts.")
        monitor("editions", "approve", 2)
        reader.act(reader.button("Save draft").click)
        assert shows(reader, "what you wrote was not saved: Third thoughts.")


@pytest.mark.skipif(not os.environ.get("MONITOR_TEST_THOROUGH"), reason="takes minutes")
def test_every_view_draws_every_dataset_of_the_real_inbox(shared_data, home):
    run_monitor(home, "refresh", shared_data / "vintage-2017", "--known-at", "2017-04-15")
    run_monitor(home, "refresh", shared_data / "inbox")
    with reading(home) as reader:
        reader.open()
        assert "simulated" not in reader.text
        assert len(list(reader.tour())) > VIEWS
        for analysis, dataset in {
            (r.run.analysis, r.run.dataset) for r in overview_of(home)[0].readings
        }:
            assert list(reader.open(f"{analysis}?dataset={dataset}").sections())
