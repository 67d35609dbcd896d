"""What a column's name suggests that it holds. Names are read as English words."""

from functools import lru_cache
from typing import Literal

from tenfold_ml.tables.columns import name_words, named_like_id

Meaning = Literal["subject", "identifier", "category", "time", "unknown"]

_SUBJECTS = {
    *("patient", "subject", "subj", "participant", "person", "individual", "respondent", "donor"),
    *("volunteer", "student", "pupil", "child", "employee", "player", "speaker", "writer", "rater"),
    *("customer", "client", "user", "member", "account", "household", "family", "litter"),
    *("animal", "mouse", "rat", "pig", "cow", "dog", "chick", "bird", "plant", "tree"),
    *("specimen", "sample", "device", "machine", "session", "recording", "firm"),
}
_IDENTIFIERS = {"id", "no", "nr", "num", "number", "name", "code", "key", "uid", "uuid", "guid"}
_CATEGORIES = {
    *("region", "area", "zone", "country", "state", "province", "county", "city", "town", "zip"),
    *("zipcode", "postcode", "postal", "district", "neighborhood", "neighbourhood", "location"),
    *("category", "subcategory", "cat", "type", "kind", "class", "segment", "sector", "industry"),
    *("brand", "make", "manufacturer", "model", "species", "genre", "department", "occupation"),
    *("job", "channel", "language", "colour", "color", "grade", "level", "status", "reason"),
    *("age", "dose", "treatment", "education", "plan", "market", "territory", "dept", "division"),
    *("product", "item", "store", "shop", "branch", "outlet", "ward", "carrier", "airline"),
}
_TIMES = {
    *("date", "datetime", "time", "timestamp", "ts", "t", "period", "wave", "step", "timestep"),
    *("year", "yr", "quarter", "month", "week", "day", "hour", "minute", "epoch"),
}
_BIRTH = {"birth", "birthday", "birthdate", "born", "dob", "built", "founded"}


@lru_cache(1024)
def meaning_of(name: str) -> Meaning:
    """What a name suggests: `patient_no` a subject, `order_id` an id, `region_id` a category."""
    words = name_words(name)
    if len(words) == 1 and words[0].removesuffix("id") in _SUBJECTS:
        return "subject"
    stem = [word for word in words if word not in _IDENTIFIERS]
    # `num_patient` and `no_child` are counts, and `patient_num` is not.
    if stem and stem[-1] in _SUBJECTS and words[0] not in ("no", "num", "number", "n", "per"):
        return "subject" if len(stem) == 1 or stem != words else "unknown"
    if stem and stem[-1] in _CATEGORIES:
        return "category"
    if _TIMES.intersection(stem):
        return "time"
    if stem and stem[0] in _CATEGORIES and not named_like_id(name):
        return "category"
    if named_like_id(name) and "index" not in words:
        return "identifier" if stem else "subject"
    return "unknown"


def dates_a_birth(name: str) -> bool:
    """Whether a date is a property of a person or thing, and not the time of an observation."""
    return bool(_BIRTH.intersection(name_words(name)))
