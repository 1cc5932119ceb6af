from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from monitor.analyses.contract import Headline, Unit
from monitor.charts import palette
from monitor.charts.figure import (
    as_png,
    draw_chart,
    marked,
    ranked_bars,
    short_names,
    specification,
)
from monitor.charts.herding import period_bars
from monitor.charts.history import history
from monitor.core.words import ordinal
from monitor.engine.bridge import Bridge, Cause
from monitor.overview.changes import change_in_words, waterfall
from monitor.store.published import Value
from tests.page.helpers import TRAP

WORDS = {"title": "A title", "unit": "a unit", "how_to_read": "Left to right."}


def headline(**changes):
    return Headline(indicator="loans.absorption_5", subject="", title="", sentence="", **changes)


def value(period, number):
    return Value("loans.absorption_5", "d", "", period, number, "")


def drawn(figure, path):
    figure.chart.to_dict()  # which checks it against Vega-Lite's schema
    return ElementTree.fromstring(draw_chart(figure.chart).result()).findall(path)


def test_a_history_is_not_drawn_across_a_gap():
    quarters = ["2019Q3", "2019Q4", "2020Q1", "2021Q1", "2021Q2"]
    figure = history(pd.DataFrame({"period": quarters, "value": range(5)}), **WORDS)
    lines = drawn(figure, ".//*[@aria-roledescription='line mark']")
    assert sorted(line.get("d").count("L") for line in lines) == [1, 2]


def test_bars_show_the_largest_either_way_and_keep_namesakes_apart():
    values = pd.DataFrame({"bank": [TRAP, TRAP, "small", "down"], "value": [3, 2, 0.1, -5]})
    figure = ranked_bars(values, name="bank", most=3, **WORDS)
    labels = [each.text for each in drawn(figure, ".//{*}text")]
    assert len([label for label in labels if label.startswith(TRAP[:20])]) == 2
    assert "down" in labels and "small" not in labels
    assert len(figure.data) == 4 and "the 3 largest of 4" in figure.how_to_read


def test_bars_of_namesakes_give_their_ids():
    values = pd.DataFrame({"name": ["A", "B", "A"], "id": ["1", "2", "3"], "value": [3, 2, 1]})
    assert list(ranked_bars(values, **WORDS).chart.data["label"]) == ["A (1)", "B", "A (3)"]


def test_the_line_at_a_period_runs_through_its_point_or_the_middle_of_its_bar():
    values = pd.DataFrame({"period": ["2008Q2", "2008Q3"], "value": [1, 2], "reading": "up"})
    charts = history(values, **WORDS).chart, period_bars(values, {"up": "red"}, "", "f")
    lines = [marked(specification(chart, ""), "2008Q3")["layer"][-1] for chart in charts]
    assert [line["data"]["values"][0]["period"][:10] for line in lines] == [
        "2008-07-01",
        "2008-08-15",
    ]


def test_a_picture_is_opaque_and_twice_as_wide_as_asked():
    figure = history(pd.DataFrame({"period": ["2019", "2020"], "value": [1, 2]}), **WORDS)
    picture = Image.open(BytesIO(as_png(figure.chart, 300))).convert("RGBA")
    assert picture.width == 600 and picture.getpixel((0, 0)) == (255, 255, 255, 255)


def test_long_names_keep_the_place_at_which_they_differ():
    stem = "Bank of America Merchant Services and Trust Company of "
    names = [f"{stem}North Carolina", f"{stem}North Dakota", f"{stem}Texas", "Z" * 60, "Short"]
    short = short_names(names)
    assert [name.split()[-1] for name in short[:3]] == ["Carolina", "Dakota", "Texas"]
    assert short[0].startswith("Bank of") and short[-1] == "Short" and max(map(len, short)) == 48


@pytest.mark.parametrize("labels", [["2019", "2020", "2021"], ["2019Q4", "2020Q1", "2020Q2"]])
def test_ticks_are_no_finer_than_the_periods(labels):
    figure = history(pd.DataFrame({"period": labels, "value": [1, 2, 3]}), **WORDS)
    assert [each.text for each in drawn(figure, ".//{*}text")][:3] == labels


def test_a_waterfall_leads_from_before_to_after():
    causes = dict(zip(Cause, [0.25, -0.125, 0, 0.5, 0], strict=True))
    sides = {"before": value("2020", 1), "after": value("2021", 1.625)}
    figure = waterfall(Bridge(headline=headline(decimals=3), **sides, causes=causes, movers=[]))
    assert figure.data["to"].tolist() == [1, 1.25, 1.125, 1.125, 1.625, 1.625, 1.625]
    assert "−0.125" in [each.text for each in drawn(figure, ".//{*}text")]


def test_numbers_read_as_people_write_them():
    assert [ordinal(rank) for rank in (1, 2.4, 11, 13, 23, 100)] == [
        *("1st", "2nd", "11th", "13th", "23rd", "100th")
    ]
    assert change_in_words(-0.01234, headline(unit=Unit.PERCENT)) == "−1.2 points"


def linear(colour):
    channels = np.array(list(bytes.fromhex(colour[1:]))) / 255
    return np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)


@pytest.mark.parametrize("background", ["#ffffff", "#12171e"])
def test_every_colour_stands_out_on_light_and_dark(background):
    for colour in palette.CATEGORIES:
        low, high = sorted(linear(each) @ [0.2126, 0.7152, 0.0722] for each in (colour, background))
        assert (high + 0.05) / (low + 0.05) > 2.2, colour
