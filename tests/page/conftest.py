import pytest

from tests.page import browsing
from tests.page.helpers import trapped_demo


@pytest.fixture(scope="module")
def browser():
    return browsing.browser()


@pytest.fixture(scope="module")
def demo_home(tmp_path_factory):
    return trapped_demo(tmp_path_factory.getbasetemp())


@pytest.fixture
def reader_at(browser):
    """Makes readers, and fails the test if anything went wrong for one."""
    readers = []

    def make(address, **context):
        readers.append(browsing.Reader(browser, address, **context))
        return readers[-1]

    yield make
    for reader in readers:
        reader.tab.context.close()
    assert [fault for reader in readers for fault in reader.faults] == []
