import pytest

from tests.briefing.helpers import RULE, secret_book
from tests.core.helpers import write, write_book
from tests.page.conftest import browser, demo_home
from tests.page.helpers import copy_into

__all__ = ["browser", "demo_home"]


@pytest.fixture
def demo(home, demo_home):
    """The test's own home holds the demo, with a trap in every name."""
    copy_into(home, demo_home)


@pytest.fixture
def book(home, monitor):
    """The test's own home holds two years of one loan book, and an alert about one lender."""
    write(home / "monitor.toml", RULE)
    write_book(home, secret_book([2020, 2021]))
    monitor("refresh")
