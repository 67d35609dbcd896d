"""Numbers as people write them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tenfold_ml.tables.cells import may_hold

Floats = NDArray[np.float64]

MARKS = (".", ",")

_CURRENCY = r"[$€£¥₹₩₽₺₪]"
_FORMATTED = (
    rf"^(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>{_CURRENCY}?) ?(?P<inner>[-(]?)"
    r"(?P<digits>[\d.,](?:[\d., ']*\d)?\.?)(?P<exponent>(?:[eE][-+]?\d{1,3})?)"
    rf" ?(?P<after>%|{_CURRENCY}?)(?P<close>[-)]?)$"
)
_SIGNS = ["", "+", "-", "()"]
_EITHER_WAY = r"^[-+]?(?:[1-9]\d{0,2}\.\d{3}|\d{1,3})$"
_SAMPLE = 500


@dataclass(frozen=True)
class ParsedNumbers:
    """Strings parsed as numbers with each decimal mark: NaN where one is not a number."""

    by_mark: dict[str, Floats]
    units: pa.Array
    """Each text's currency or percent sign, or the empty text."""


def plain_numbers(texts: pa.ChunkedArray) -> tuple[str, Floats] | None:
    """The decimal mark and values of plain, finite numbers that read in one way only, or None."""
    if (values := _with_point(texts)) is not None:
        return ".", values
    if pc.any(pc.match_substring(texts[:_SAMPLE], ",")).as_py():
        pointless = not pc.any(pc.match_substring(texts, ".")).as_py()
        if pointless and (values := _with_point(pc.replace_substring(texts, ",", "."))) is not None:
            return ",", values
    return None


def _with_point(texts: pa.ChunkedArray) -> Floats | None:
    try:
        texts[:_SAMPLE].cast(pa.float64())
        values = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if not pc.all(pc.is_finite(values)).as_py():
        return None
    could_be_thousands = may_hold(texts, ".", ".") and all(
        pc.all(pc.match_substring_regex(part, _EITHER_WAY), min_count=0).as_py()
        for part in (texts[:_SAMPLE], texts)
    )
    if could_be_thousands and pc.any(pc.match_substring(texts, ".")).as_py():
        return None
    return np.require(values.to_numpy(), np.float64, "W")


def written_numbers(texts: pa.Array) -> ParsedNumbers:
    """Read thousands separators, currency and percent signs, and accountants' negatives."""
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.utf8_normalize(texts, "NFKC")
        texts = pc.replace_substring_regex(texts, "[−–]", "-")
        texts = pc.replace_substring(texts, "\N{RIGHT SINGLE QUOTATION MARK}", "'")
    matched = pc.extract_regex(texts, _FORMATTED)
    part = {field.name: pc.struct_field(matched, field.name) for field in matched.type}
    sign = _join(part["open"], part["sign"], part["inner"], part["close"])
    negative = pc.is_in(sign, pa.array(["-", "()"]))
    percent = pc.equal(part["after"], "%")
    # Shifting the exponent gives the very float that 0.123 does; dividing 12.3 by 100 may not.
    exponent = pc.if_else(percent, "e-2", part["exponent"])
    sound = pc.and_(
        pc.is_in(sign, pa.array(_SIGNS)),
        pc.invert(pc.and_(percent, pc.not_equal(part["exponent"], ""))),
    )
    by_mark = {}
    for mark in MARKS:
        valid = pc.and_(sound, pc.match_substring_regex(part["digits"], _digits(mark)))
        digits = pc.replace_substring_regex(part["digits"], rf"[^\d{mark}]", "")
        plain = _join(
            pc.if_else(negative, "-", ""), pc.replace_substring(digits, ",", "."), exponent
        )
        values = pc.if_else(valid, plain, None).cast(pa.float64())
        by_mark[mark] = values.to_numpy(zero_copy_only=False)
    return ParsedNumbers(by_mark, _join(part["before"], part["after"]).fill_null(""))


def _join(*parts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _digits(mark: str) -> str:
    other = "," if mark == "." else r"\."
    grouped = [rf"[1-9]\d{{0,2}}(?:{each}\d{{3}})+" for each in (other, " ", "'")]
    lakhs = [r"[1-9]\d?(?:,\d\d)+,\d{3}"] * (mark == ".")
    whole = "|".join([r"\d+", *grouped, *lakhs])
    return rf"^(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)$"
