"""The Data view's actions, in a real browser."""

import csv

from tests.core.helpers import listed, loan_book, write, write_book
from tests.page import browsing
from tests.store.test_mistakes import SWAPPED


def test_loads_datasets_and_backups_are_decided_on_the_page(home, monitor):
    def states(command):
        return [(each["dataset"], each["state"]) for each in listed(monitor, command)]

    write_book(home, loan_book([2020]))
    monitor("refresh")
    write_book(home, loan_book([2021]).rename(columns=SWAPPED), "[a](injected) <img src=x>.csv")
    write(home / "inbox/series/broken.csv", "series,period,value\nA,2020Q1,lots\n")
    monitor("refresh", exits=1)
    with browsing.reading(home, width=1024) as reader:
        held = next(one for one in listed(monitor, "alerts", "list") if one["subject"] == "load 2")
        link = reader.open(f"alerts?alert={held['id']}").tab.get_by_role("link", name="the load")
        assert link.get_attribute("href").endswith("data?section=Loads&load=2")
        first_screen = reader.open("data").text
        assert "broken.csv" in first_screen and "seem swapped" in first_screen

        def press(button):
            reader.act(reader.button(button).click)

        def go_to(section):
            reader.act(reader.tabs().filter(has_text=section).click)

        go_to("Backups")
        press("Back up now")
        assert "Give your name" in reader.text and not list(home.glob("backups/*"))
        reader.tab.get_by_role("textbox", name="Your name").fill("Ann")
        press("Back up now")
        reader.tab.get_by_text("Backed up to").wait_for()
        assert reader.button("Restore").count() == 0

        go_to("Loads")
        assert "[a](injected) <img src=x>.csv" in reader.text
        monitor("load", "loans", write(home / "late.csv", loan_book([2019]).to_csv(index=False)))
        assert "of load 2, loans d" in reader.confirm("Accept held rows")
        reader.tab.get_by_text("Accepted by Ann").wait_for()
        assert "Out of date until a refresh" in reader.text
        # The form is folding shut, and a click on it now could go either way.
        reader.open("data?section=Loads&load=2")
        reader.tab.locator("summary", has_text="Retract").click()
        reader.tab.get_by_role("textbox", name="Your name").fill("Ann")
        press("Retract load")
        press("Cancel")
        assert states("loads")[1] == ("d", "loaded")
        assert "<img src=x>.csv" in reader.confirm("Retract load")
        reader.tab.get_by_text("Retracted by Ann").wait_for()
        assert [state for _, state in states("loads")] == ["loaded", "retracted", "loaded"]

        go_to("Datasets")
        reader.tab.get_by_role("textbox", name="New name").fill("default")
        press("Rename")
        reader.button("Yes, rename").click()
        reader.tab.get_by_text("named 'default' already").wait_for()
        press("Cancel")
        reader.tab.get_by_role("textbox", name="New name").fill("wholesale")
        reader.confirm("Rename")
        reader.tab.get_by_text("Renamed loans d to wholesale").wait_for()
        assert "Retire loans wholesale?" in reader.confirm("Retire")
        reader.button("Resume").wait_for()
        assert states("datasets") == [("default", "active"), ("wholesale", "retired")]

        go_to("Log")
        log = reader.download(reader.button("CSV").first)[1].decode()
    done = [row["did"] for row in csv.DictReader(log.splitlines()) if row["who"] == "Ann"]
    assert done == ["retire", "rename", "retract", "accept", "back up"]
