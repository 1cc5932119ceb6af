"""The pieces of a briefing that HTML and Word both lay out."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple

from markdown_it.token import Token
from markupsafe import Markup

from monitor.overview.messages import KeyMessage
from monitor.store.published import MOST_NAMED


@dataclass(frozen=True)
class HeadingBlock:
    text: str
    detail: str = ""
    level: int = 2  # sections are at 1
    starts_page: bool = False


@dataclass(frozen=True)
class TextBlock:
    text: str
    quiet: bool = False


@dataclass(frozen=True)
class ListBlock:
    items: Sequence[str]


@dataclass(frozen=True)
class MessagesBlock:
    messages: Sequence[KeyMessage]


@dataclass(frozen=True)
class CommentaryBlock:
    tokens: Sequence[Token]  # of Markdown


class TableColumn(NamedTuple):
    name: str
    width: float  # relative to the others
    is_number: bool = False


@dataclass(frozen=True)
class TableBlock:
    """A cell's first line is its own, and any further ones explain it."""

    columns: Sequence[TableColumn]
    rows: Sequence[Sequence[str]]
    shades: Sequence[str] = ()  # of each row's first cell
    as_html: Markup | None = None  # a richer form of the same

    @property
    def is_short(self) -> bool:
        """Whether it is to stay on one page."""
        return len(self.rows) <= MOST_NAMED


@dataclass(frozen=True)
class ChartBlock:
    drawing: Future[str]  # as SVG
    description: str


Block = (
    HeadingBlock | TextBlock | ListBlock | MessagesBlock | CommentaryBlock | TableBlock | ChartBlock
)


def columns_of(columns: Sequence[tuple[Any, ...]]) -> list[TableColumn]:
    """A table's columns, each from its name, its width and whether it holds numbers."""
    return [TableColumn(*column) for column in columns]
