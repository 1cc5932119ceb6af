"""Charts drawn as images by a process of their own, while the caller prepares the next.

The library holds Python's lock as it draws, so a thread would not do.
"""

from concurrent.futures import Future
from typing import Any

IDLE_SECONDS = 30  # after which the process ends, and frees its JavaScript engine


def draw(specification: dict[str, Any]) -> Future[str]:
    """Begin to draw a Vega-Lite specification as SVG."""
    from joblib.externals.loky import get_reusable_executor

    executor = get_reusable_executor(max_workers=1, timeout=IDLE_SECONDS)
    drawing: Future[str] = executor.submit(_draw, specification)
    return drawing


def warm_up() -> None:
    """Start the process, whose first chart takes a second, while the caller loads its libraries."""
    draw({"data": {"values": [{}]}, "mark": {"type": "text", "text": "0"}})


def svg_as_png(svg: str) -> bytes:
    """A drawing at twice its width, for print."""
    import vl_convert

    return vl_convert.svg_to_png(svg, scale=2)


def _draw(specification: dict[str, Any]) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(specification, allowed_base_urls=[])
