"""What a caller may do with one study, given that their role lets them use the route."""

from typing import Literal

from tenfold.admin import Identity
from tenfold.errors import Forbidden
from tenfold_service.storage.studies import AnyRow

Right = Literal["edit", "own"]
"""`edit` is to run and change a study. `own` is also to delete it, and to say who else may edit."""

COLUMNS = ("id", "name", "owner", "editors")
"""The columns of a study that `require` reads."""


def require(caller: Identity, right: Right, study: AnyRow) -> None:
    """Raise Forbidden unless the caller has this right to the study."""
    if caller.study is not None:
        if right == "own" or caller.study_id != study.id:
            raise out_of_scope(caller)
    elif caller.role != "admin" and caller.name != study.owner:
        belongs = f"{study.name} belongs to {study.owner}."
        if right == "own":
            raise Forbidden(
                f"{belongs} Only they or an admin can delete it, or change its editors or owner."
            )
        if caller.name not in study.editors:
            raise Forbidden(f"{belongs} Only they, its editors or an admin can run or change it.")


def out_of_scope(caller: Identity) -> Forbidden:
    """The error for a token that is limited to one study, and was used for something else."""
    return Forbidden(
        f"This token is limited to the study {caller.study}. It cannot delete or share that "
        "study, create one, or see anything else."
    )
