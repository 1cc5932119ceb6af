"""The page drawn in this process: what each tab says first, and what it offers to download."""

import csv
import json
import re
from html import unescape
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import streamlit as st
from streamlit.testing.v1 import AppTest

import monitor

APP = Path(monitor.__file__).parents[1] / "ui" / "app.py"
# Each `AppTest` would read the metadata of every installed package, which doubles its time.
COMPONENT_SCAN = "streamlit.components.v2.manifest_scanner.scan_component_manifests"
VIEWS = sorted(path.stem for path in (APP.parent / "views").glob("*.py"))


class Drawn(NamedTuple):
    app: AppTest
    place: str
    downloads: list[tuple[str, list[dict[str, str]]]]  # each file's name and rows

    @property
    def html(self):
        return unescape("".join(part.proto.body for part in self.app.get("html")))

    @property
    def finding(self):
        return "".join(re.findall(r'<p class="finding">(.*?)</p>', self.html))

    @property
    def tabs(self):
        return [tab.label for tab in self.app.tabs]

    @property
    def charts(self):
        return [json.loads(chart.proto.spec) for chart in self.app.get("vega_lite_chart")]


def draw(view, **choices):
    """One address of the page, for the home that the environment names."""
    app, files = AppTest.from_file(APP, default_timeout=120), []

    def keep(label, content, *, file_name, **_):
        if file_name.endswith(".csv"):
            files.append((file_name, [*csv.DictReader(content().decode("utf-8-sig").splitlines())]))

    app.switch_page(f"views/{view}.py").query_params.update(choices)
    with patch.object(st, "download_button", keep), patch(COMPONENT_SCAN, return_value=[]):
        app.run()
    assert [error.stack_trace for error in app.exception] == []
    return Drawn(app, " ".join([view, *choices.values()]), files)


def every_tab(view, **choices):
    """A view's tabs, and then those of its part for specialists."""
    first = draw(view, **choices)
    plain = [first, *(draw(view, section=tab, **choices) for tab in first.tabs[1:])]
    if not any(part.label == "For specialists" for part in first.app.expander):
        return plain, []
    opened = draw(view, specialists="true", **choices)
    key, further = "detail" if first.tabs else "section", opened.tabs[len(first.tabs) + 1 :]
    return plain, [
        opened,
        *(draw(view, specialists="true", **{key: tab}, **choices) for tab in further),
    ]
