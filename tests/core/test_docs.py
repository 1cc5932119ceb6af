import os
import re
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from zipfile import ZipFile

import pytest

from docs.write_reference import pages
from monitor.core.clock import utc_now
from monitor.demo.timeline import Timeline
from monitor.demo.writing import write_demo, write_vintage

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_says_what_the_code_does():
    stale = [path.name for path, text in pages().items() if path.read_text("utf-8") != text]
    assert not stale, "run `python -m docs.write_reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


@pytest.mark.slow
def test_the_walk_through_a_quarter_goes_as_it_says(tmp_path):
    """All but the demo's refreshes, of which the walk needs only the files."""
    today = utc_now().date()
    write_demo(demo := tmp_path / "practice/simulated-demo", Timeline(today))
    write_vintage(demo / "inbox", demo / "a-year-ago", today - timedelta(days=365))
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/quarter.md").read_text("utf-8"), re.S)
    script = "".join(blocks).replace("monitor demo --no-ui\n", "")
    own = {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", script], env=os.environ | own, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Load 5 holds 1 row that looks like a slip" in done.stderr
    assert "revised data\n  pushed up by" in done.stdout
    assert "Under property-bust, on the filings of" in done.stdout
    assert re.search(r"S11 +Alder Trust .* in breach", done.stdout)
    assert re.search(r"^credit\.buffer_guide,simulated,,\d{4}Q\d,0\.0\d", done.stdout, re.MULTILINE)
    assert "Edition 2 is approved" in done.stderr
    with ZipFile(tmp_path / "practice/draft.docx") as draft:
        assert b"Capital plan requested." in draft.read("word/document.xml")
