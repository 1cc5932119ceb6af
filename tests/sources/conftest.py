import pytest

from monitor.errors import InputError
from monitor.sources.options import ReadOptions
from monitor.sources.reading import read
from tests.sources.helpers import proposed


@pytest.fixture
def load(tmp_path):
    """Read text or bytes as a file of that kind."""

    def load(content, kind, name="file.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, kind, ReadOptions(**options))

    return load


@pytest.fixture
def refusal(load, tmp_path):
    """The message with which a file is refused, less its folder."""

    def refusal(*arguments, **options):
        with pytest.raises(InputError) as caught:
            load(*arguments, **options)
        return str(caught.value).removeprefix(f"{tmp_path}/")

    return refusal


@pytest.fixture
def pasted(load, refusal):
    """Read a file with the settings that its refusal proposes."""

    def pasted(*arguments, **options):
        (settings,) = proposed(refusal(*arguments, **options)).values()
        return load(*arguments, **settings)

    return pasted
