"""Identifiers, which stay text: `007` is not `7`, and `NA` is a ticker."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from monitor.core.names import name_key

INVISIBLE = re.compile("[\u200b\u2060\ufeff\u00ad\u200e\u200f]")
SPACES = re.compile(r"[^\S ]|[\x00-\x1f\x7f]")
FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
EXPONENT = re.compile(r"(\d)[.,](\d+)[eE]\+(\d{1,2})")
NUMBER_FORMS = {r"^(\d+\.0)?$": r"\.0$", r"^([1-9]\d{0,2}([,. ]\d{3})*)?$": "[,. ]"}
LEGAL_FORMS = (
    "inc|incorporated|corp|corporation|co|company|ltd|limited|llc|lp|llp|plc|"
    "ag|gmbh|kg|se|sa|sas|sarl|spa|srl|nv|bv|ab|as|asa|oy|oyj|ltda|pty|kk"
)
FILLER_WORDS = rf"^the |\band\b|[, ]+({LEGAL_FORMS})\b|株式会社"
TOTAL_WORDS = (
    *("total", "totals", "grand total", "subtotal", "sub-total", "sum", "system total"),
    *("all", "aggregate", "total banks", "banking sector", "banking system", "summa", "totalt"),
    *("all banks", "all lenders", "all borrowers", "all countries", "total all banks"),
    *("summe", "gesamt", "insgesamt", "gesamtergebnis", "total général", "total general"),
    *("total geral", "totale", "totaal", "razem", "итого", "всего", "合計", "総計", "合计", "합계"),
)


def tidy(name: str) -> str:
    """Trimmed, with plain spaces, letters and digits, and accents in their composed form."""
    if name.isascii() and name.isprintable():
        return name.strip()
    composed = unicodedata.normalize("NFC", name).translate(FULL_WIDTH)
    return SPACES.sub(" ", INVISIBLE.sub("", composed)).strip()


def in_digits(name: str) -> str:
    """`1.001E+03` as `1001`. With fewer digits than that, some may have been lost."""
    match = EXPONENT.fullmatch(name)
    return match[1] + match[2] if match and len(match[2]) == int(match[3]) else name


def encode_names(cells: pa.ChunkedArray) -> pa.DictionaryArray:
    """The tidied cells, each distinct one held once. An empty cell is ""."""
    coded = pc.dictionary_encode(cells).combine_chunks()
    codes, names = coded.indices, coded.dictionary.cast(pa.string()).fill_null("")
    untidy = _untidy(names)
    if not (coded.null_count or untidy.any() or pa.types.is_dictionary(cells.type)):
        return pa.DictionaryArray.from_arrays(codes, names, safe=False)
    mended = pa.array(map(tidy, names.filter(untidy).to_pylist()), pa.string())
    names = pa.concat_arrays([pc.replace_with_mask(names, untidy, mended), pa.array([""])])
    return renamed(codes.cast(pa.int32()).fill_null(len(names) - 1), names)


def _untidy(names: pa.Array) -> NDArray[np.bool_]:
    padded = pc.or_(pc.starts_with(names, " "), pc.ends_with(names, " "))
    return np.asarray(pc.or_(padded, pc.invert(pc.ascii_is_printable(names))))


def renamed(codes: pa.Array | NDArray[np.integer], names: pa.Array) -> pa.DictionaryArray:
    """`names[codes]`, with names that are equal merged and those not used dropped."""
    used = np.zeros(len(names), bool)
    used[np.asarray(codes)] = True
    merged = names.filter(used).dictionary_encode()
    recoded = np.zeros(len(names), np.int32)
    recoded[used] = merged.indices
    return pa.DictionaryArray.from_arrays(recoded[np.asarray(codes)], merged.dictionary, safe=False)


def combined_codes(columns: Sequence[NDArray[np.integer]]) -> NDArray[np.intp]:
    """One small code for each distinct combination of several columns' codes."""
    codes = columns[0].astype(np.intp)
    for column in columns[1:]:
        if size := int(column.max(initial=0)):
            codes = pd.factorize(codes * (size + 1) + column)[0]
    return codes


def joined_names(columns: Sequence[pa.DictionaryArray], separator: str) -> pa.DictionaryArray:
    """Each row's names as one. It is empty where they all are."""
    codes = combined_codes([np.asarray(column.indices) for column in columns])
    rows = np.zeros(codes.max(initial=-1) + 1, np.intp)
    rows[codes] = np.arange(len(codes))
    names = pc.binary_join_element_wise(
        *(column.take(rows).dictionary_decode() for column in columns), separator
    )
    return renamed(codes, pc.if_else(pc.equal(names, separator * (len(columns) - 1)), "", names))


def strip_number_format(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """Whole-number identifiers that were all saved as `1001.0` or `1,001`, as plain digits."""
    names = column.dictionary
    for form, marks in NUMBER_FORMS.items():
        # A few are tried first, since in nearly every file the first name settles it.
        if all(pc.all(pc.match_substring_regex(n, form)).as_py() for n in (names[:9], names)):
            return renamed(column.indices, pc.replace_substring_regex(names, marks, ""))
    return column


def by_row(column: pa.DictionaryArray, by_name: ArrayLike) -> NDArray[np.bool_]:
    """A test of each distinct name, spread over the rows."""
    passed = np.asarray(by_name, bool)
    return passed[np.asarray(column.indices)] if passed.any() else np.zeros(len(column), bool)


def worded_like(names: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Which names match. Codes with digits, of which a register has millions, are not tried."""
    worded = np.asarray(pc.or_(pc.ascii_is_alpha(names), pc.invert(pc.ascii_is_alnum(names))))
    matches = np.zeros(len(names), bool)
    matches[worded] = pc.match_substring_regex(names.filter(worded), pattern)
    return matches


def holds_any(texts: pa.Array, signs: bytes) -> bool:
    """A quick look through all the bytes, which can spare a test of each text."""
    data = texts.buffers()[2]
    return data is not None and any(sign in data.to_pybytes() for sign in signs)


def categorical(column: pa.DictionaryArray) -> "pd.Categorical[Any]":
    categories = pd.Index(column.dictionary.to_pandas(), dtype="str")
    return pd.Categorical.from_codes(np.asarray(column.indices), categories, validate=False)


def spelt_alike(
    names: "pd.Categorical[Any]", known: Iterable[str] = (), key: Callable[[str], str] = name_key
) -> "pd.Categorical[Any]":
    """Each name as the first of `known` with the same key spells it, or else as most rows do."""
    written = names.categories.tolist()
    by_use = np.argsort(-np.bincount(names.codes, minlength=len(written)), kind="stable")
    spellings: dict[str, str] = {}
    for name in (*known, *(written[place] for place in by_use)):
        spellings.setdefault(key(name), name)
    usual = [spellings[key(name)] for name in written]
    if usual == written:
        return names
    return categorical(renamed(names.codes, pa.array(usual, pa.string())))


def series_key(name: str) -> str:
    """A series' name without case and extra spaces. Punctuation is part of a code, and stays."""
    return " ".join(name.casefold().split()).rstrip(".")


def similar_names(names: pa.Array, *, loosely: bool) -> list[list[int]]:
    """Groups of places whose names differ only in case, spaces, punctuation or accents.

    If `loosely`, they may differ in legal form too, or numbers in zeros that a spreadsheet drops
    or adds. Other plain codes have no groups.
    """
    if loosely and _may_differ_in_zeros(names):
        names = pc.replace_substring_regex(names, r"^0*(\d+)(\.0)?$", r"\1")
    elif pc.all(pc.and_not(pc.ascii_is_alnum(names), pc.ascii_is_alpha(names))).as_py():
        return []
    bare = pc.utf8_lower(pc.utf8_normalize(names, "NFKD"))
    bare = pc.replace_substring_regex(bare, r"[.\x{300}-\x{36f}]", "")
    bare = pc.replace_substring_regex(bare, FILLER_WORDS, "") if loosely else bare
    bare = pc.replace_substring_regex(bare, r"[\pP\pZ]", "")
    codes = np.asarray(bare.dictionary_encode().indices)
    groups: dict[int, list[int]] = {}
    shared = (np.bincount(codes)[codes] > 1) & np.asarray(pc.not_equal(bare, ""))
    for place in np.flatnonzero(shared).tolist():
        groups.setdefault(codes[place], []).append(place)
    return list(groups.values())


def _may_differ_in_zeros(names: pa.Array) -> bool:
    is_padded = pc.and_(pc.starts_with(names, "0"), pc.ascii_is_decimal(names))
    has_zeros = bool(pc.any(pc.or_(is_padded, pc.ends_with(names, ".0"))).as_py())
    return has_zeros and len(pc.binary_length(names).unique()) > 1
