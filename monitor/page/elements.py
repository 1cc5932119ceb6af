"""Text, charts, tables and downloads. Every text given here stays text, whoever wrote it."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple
from zlib import crc32

import pandas as pd
import pyarrow as pa
import streamlit as st
from markupsafe import Markup

from monitor.charts.figure import Figure, Results, marked, specification, unit_of
from monitor.core.exporting import ExportTable, as_csv
from monitor.core.words import capitalised
from monitor.overview import messages
from monitor.overview.worry import Worry
from monitor.page.state import AS_OF, drawing, last_choices, readings_of, remembered, settings

FONT = "Source Sans, sans-serif"
_MINUS = re.compile(r"(?<!\S)-(?=\d)")
HEADER_HEIGHT = 33
PLAIN_ROWS, WRAPPED_ROWS = (33, 15), (72, 10)  # pixels high, and how many are in sight
WRAPPED_WIDTH = 315
MOST_FITTED = 80  # texts, and letters in a cell, up to which a column fits its longest text
LONGEST_FILE_NAME = 50
NOT_IN_FILE_NAMES = ("section", "detail", "specialists", AS_OF)  # keys of the address
UNITS = {"percent": "fraction", "compact": "currency units"}  # of Streamlit's named formats


class Stat(NamedTuple):
    name: str
    value: str
    detail: str = ""


class _Drawn(NamedTuple):
    title: str
    how_to_read: str
    spec: dict[str, Any]
    data: pd.DataFrame


def title(words: str, lead: str = "") -> None:
    st.html(Markup('<header class="view"><h1>{}</h1><p>{}</p></header>').format(words, lead))


def heading(words: str) -> None:
    st.html(Markup('<h2 class="part">{}</h2>').format(words))


def text(words: str, *, quiet: bool = False) -> None:
    st.html(Markup('<p class="{}">{}</p>').format("quiet" if quiet else "prose", words))


def note(words: str, tone: Literal["info", "warning"] = "info") -> None:
    st.html(Markup('<p class="note {}" role="note">{}</p>').format(tone, words))


def finding(about: Results | str = "") -> None:
    """The sentence with which a view opens: the one given, or that of a run's headlines.

    It stands where the view first called this, so a tab or a choice further down may give it.
    """
    words = about if isinstance(about, str) else finding_of(about)
    place = drawing().finding = drawing().finding or st.empty()
    if words:
        place.html(Markup('<p class="finding">{}</p>').format(_MINUS.sub("−", words)))


def finding_of(results: Results, *indicators: str, period: str = "", subject: str = "") -> str:
    """The first plain headline in words, unless another is more worrying and at least raised.

    Args:
        results: The run.
        indicators: The headlines to choose from, without the analysis's name. By default, all.
        period: The one to speak of, if not the latest.
        subject: That of the headline wanted, or one in place of its own, such as a maturity.
    """
    every = readings_of(results.run)
    plain = [
        reading
        for latest in [one for one in every if subject and one.headline.subject == subject] or every
        if not latest.headline.specialist
        and (not indicators or latest.headline.indicator.partition(".")[2] in indicators)
        and (reading := latest.at(period, subject))
    ]
    gravest = max(plain, key=lambda reading: max(reading.worry or 0, Worry.USUAL), default=None)
    return messages.finding(gravest) if gravest else ""


def show_stats(stats: Sequence[Stat]) -> None:
    """A row of key numbers."""
    tile = Markup('<div><dt>{}</dt><dd class="level">{}</dd><dd class="quiet">{}</dd></div>')
    tiles = Markup().join(tile.format(*(_MINUS.sub("−", part) for part in stat)) for stat in stats)
    st.html(Markup('<dl class="stats">{}</dl>').format(tiles))


def show(figure: Figure) -> None:
    """A chart under its title, with how to read it and its download."""
    _show_drawn(_drawn(figure))


def draw(figure_of: Callable[..., Figure], results: Results, *choices: Hashable) -> None:
    """`show(figure_of(results, *choices))`, built once for all readers.

    `figure_of` is a module-level function that depends on nothing but its arguments.
    """
    key = (figure_of.__code__.co_filename, figure_of.__qualname__, choices)
    _show_drawn(remembered(results.run, key, lambda: _drawn(figure_of(results, *choices))))


def side_by_side(*parts: Callable[[], object]) -> None:
    """Draw each part in a column of its own. On a phone they stand one below another."""
    for column, part in zip(st.columns(len(parts), gap="large"), parts, strict=True):
        with column:
            part()


def show_table(
    frame: pd.DataFrame,
    *,
    title: str,
    how_to_read: str = "",
    formats: Mapping[str, str] | None = None,
    if_empty: str = "None.",
    most: int | None = None,
    wrapped: str | None = None,
    on_click: Callable[[int], None] | None = None,
) -> None:
    """A sortable table with its download.

    `formats` are printf's, or "percent", by column. Of a frame with more than `most` rows the
    first are shown, the table says so, and the download holds them all. The column `wrapped`
    runs over three lines. `on_click` is given the position in the frame of a row that is clicked.
    """
    shown = frame.iloc[:most]
    row_height, in_sight = WRAPPED_ROWS if wrapped else PLAIN_ROWS
    if len(shown) < len(frame):
        how_to_read += f" These are the first {most} of {len(frame):,}; the CSV has them all."
    elif len(frame) > in_sight:
        how_to_read += f" Scroll the table for all {len(frame):,} rows."
    with st.container(gap="xsmall"):
        headings = {name: _with_unit(name, form) for name, form in (formats or {}).items()}
        _titled(title, how_to_read, frame.rename(columns=headings))
        if frame.empty:
            text(if_empty, quiet=True)
            return
        columns = {
            name: _column(str(name), frame[name], (formats or {}).get(name))
            for name in frame.columns
        }
        if wrapped:
            columns[wrapped] = st.column_config.TextColumn(
                wrapped.capitalize(), width=WRAPPED_WIDTH
            )
        table: Any = st.dataframe(
            shown,
            hide_index=True,
            column_config=columns,
            placeholder="",
            height=HEADER_HEIGHT + row_height * min(len(shown), in_sight) + 3,
            row_height=row_height,
            on_select="rerun" if on_click else "ignore",
            selection_mode="single-cell",
        )
    if on_click and table.selection.cells:
        on_click(table.selection.cells[0][0])


def download(label: str, content: Callable[[], bytes], name: str, suffix: str = "csv") -> None:
    """A button whose file is made only when it is pressed, and named for the reader's choices."""
    shown, moment = drawing().choices, drawing().as_of
    unnamed = {*NOT_IN_FILE_NAMES, *(last_choices().keys() - shown.keys())}  # or of another tab
    chosen = [text for key, text in st.query_params.items() if key not in unnamed]
    subject = _as_file_name(shown.get("dataset", ""), name, *chosen)
    if len(subject) > LONGEST_FILE_NAME:  # what is cut off must still tell two files apart
        subject = f"{subject[:LONGEST_FILE_NAME].rsplit('-', 1)[0]} {crc32(subject.encode()):08x}"
    drawing().downloads[subject + suffix] += 1
    number = drawing().downloads[subject + suffix]
    marks = [
        f"part {number}" if number > 1 else "",
        f"as of {moment.date()}" if moment else "",
        "simulated" if settings().simulated and "simulated" not in subject else "",
    ]
    # Without this mark, Excel reads a CSV file in the machine's own code page.
    mark = BOM_UTF8 if suffix == "csv" else b""
    st.download_button(
        label,
        lambda: mark + content(),
        file_name=f"{_as_file_name(' '.join([subject, *marks]))}.{suffix}",
        key=f"download-{drawing().downloads.total()}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def caption(words: str, how_to_read: str, csv: Callable[[], bytes] | None) -> None:
    """What stands above a chart or table: its title, how to read it and its download."""
    lines = Markup('<div class="figure"><h3>{}</h3><p class="quiet">{}</p></div>')
    with st.container(horizontal=True, wrap=False):
        st.html(lines.format(words, how_to_read))
        if csv:
            download("CSV", csv, words)


def fields_of(record: object, *names: str) -> dict[str, Any]:
    """Some of a record's attributes, as part of a table's row."""
    return {name.replace("_", " "): getattr(record, name) for name in names}


def frame_of(sheet: ExportTable) -> pd.DataFrame:
    return pd.DataFrame(list(sheet.rows), columns=list(sheet.columns))


def _as_file_name(*parts: str) -> str:
    """The words of some texts. A part that another already holds is said once."""
    slugs = dict.fromkeys(re.sub(r"\W+", "-", part.lower()).strip("-") for part in parts if part)
    return "-".join(slug for slug in slugs if sum(f"-{slug}-" in f"-{x}-" for x in slugs) == 1)


def _titled(words: str, how_to_read: str, data: pd.DataFrame) -> None:
    caption(words, how_to_read, None if data.empty else lambda: as_csv(ExportTable.of_frame(data)))


def _with_unit(column: str, number_format: str) -> str:
    """A column's heading in a download, which lacks the sign that a format writes after numbers."""
    unit = UNITS.get(number_format, number_format.partition("f")[2].strip().replace("%%", "%"))
    return f"{column} ({unit})" if unit else column


def _drawn(figure: Figure) -> _Drawn:
    # Ink follows the page's text colour, which only SVG can see.
    spec = specification(figure.chart, FONT)
    spec["usermeta"] = {"embedOptions": {"renderer": "svg"}}
    # Converted once here, and not by Streamlit each time that the chart is shown.
    datasets = spec.get("datasets", {})
    spec["datasets"] = {name: pa.Table.from_pylist(rows) for name, rows in datasets.items()}
    # A spoken description of each mark slows the drawing. The chart has one as a whole.
    spec["config"]["mark"]["aria"] = False
    data = figure.data.assign(unit=unit) if (unit := unit_of(spec)) else figure.data
    return _Drawn(figure.title, figure.how_to_read, spec, data)


def _show_drawn(drawn: _Drawn) -> None:
    if (period := drawing().past_period) and (spec := marked(drawn.spec, period)):
        words = f"{drawn.how_to_read} The upright dotted line marks {period}."
        drawn = drawn._replace(spec=spec, how_to_read=words)
    with st.container(gap="xsmall"):
        _titled(drawn.title, drawn.how_to_read, drawn.data)
        width: Literal["content", "stretch"] = "content" if "width" in drawn.spec else "stretch"
        st.vega_lite_chart(spec=drawn.spec, theme=None, width=width, alt=drawn.how_to_read)


def _column(name: str, cells: "pd.Series[Any]", number_format: str | None) -> Any:
    label = capitalised(name.replace("_", " "))
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        return st.column_config.DatetimeColumn(label, format="YYYY-MM-DD HH:mm")
    if number_format:
        return st.column_config.NumberColumn(label, format=number_format)
    # Left alone, a column is sized on a sample of its cells, and cuts off a longer verdict.
    longest = 0.0
    if cells.dtype == "str" and cells.nunique() <= MOST_FITTED:
        longest = (cells.str.len() + cells.str.count("[A-Z]") / 2).max()  # capitals are wider
    is_fitted = len(label) < longest <= MOST_FITTED
    return st.column_config.Column(label, width=int(6 * longest + 24) if is_fitted else None)
