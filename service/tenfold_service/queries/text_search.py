"""Finding typed words in text, whatever their letter case and accents.

The databases' own LIKE folds only ASCII on SQLite, and depends on the locale on Postgres. A
regular expression that lists each letter's forms means the same on both.
"""

import re
import unicodedata
from collections import defaultdict
from functools import cache

from sqlalchemy import ColumnElement, and_, or_, true

_ACCENTS = "[\u0300-\u036f]*"
_ALPHABETS = range(0x2000)
"""The code points of Latin, Greek, Cyrillic and the other scripts that have letter case."""


def has_words(text: str, *columns: ColumnElement[str]) -> ColumnElement[bool]:
    """The condition that each word of the text occurs in one of the columns."""
    words = unicodedata.normalize("NFC", text).split()
    patterns = ("".join(map(_any_form, word)) for word in words)
    return and_(true(), *(or_(*(c.regexp_match(each) for c in columns)) for each in patterns))


def _any_form(character: str) -> str:
    forms = _forms().get(_bare(character))
    return (f"[{forms}]" if forms else re.escape(character)) + _ACCENTS


def _bare(character: str) -> str:
    return re.sub(_ACCENTS, "", unicodedata.normalize("NFD", character.casefold()))


@cache
def _forms() -> dict[str, str]:
    """Every form of each letter, by its lower case without accents."""
    forms: dict[str, str] = defaultdict(str)
    for letter in filter(str.isalpha, map(chr, _ALPHABETS)):
        forms[_bare(letter)] += letter
    return forms
