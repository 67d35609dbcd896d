"""`tenfold share` and `tenfold tag`."""

from typing import Annotated

import typer

from tenfold_app.commands.options import AsJson, StudyName, Url, option
from tenfold_app.listing import print_json, say


def share(
    name: StudyName,
    editors: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Members who may then run and change it."),
    ] = None,
    remove: Annotated[
        list[str] | None,
        option("REMOVE", "An editor to remove. May be repeated.", metavar="NAME"),
    ] = None,
    give_to: Annotated[
        str | None, option("GIVE_TO", "Make this member its owner.", metavar="NAME")
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Add or remove a study's editors, or change its owner. Shows who they are."""
    from tenfold_app.connection import connected

    with connected(url) as client:
        study = client.get_study(name)
        info = study.info()
        if editors or remove or give_to:
            changed = _edited(info.editors, editors, remove, f"an editor of {name}")
            info = study.change(editors=changed, owner=give_to)
    if as_json:
        print_json(info)
    else:
        say(f"{name} belongs to {info.owner}. Editors: {', '.join(info.editors) or 'none'}")


def tag(
    name: StudyName,
    tags: Annotated[list[str] | None, typer.Argument(metavar="[TAG]...", help="To add.")] = None,
    remove: Annotated[
        list[str] | None, option("REMOVE", "A tag to remove. May be repeated.", metavar="TAG")
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Add or remove a study's tags. Shows what they are."""
    from tenfold_app.connection import connected

    with connected(url) as client:
        study = client.get_study(name)
        info = study.info()
        if tags or remove:
            info = study.change(tags=_edited(info.tags, tags, remove, f"a tag of {name}"))
    if as_json:
        print_json(info)
    else:
        say(f"Tags of {name}: {', '.join(info.tags) or 'none'}")


def _edited(
    old: list[str], add: list[str] | None, remove: list[str] | None, what: str
) -> list[str]:
    from tenfold.errors import NotFound, near_miss

    for item in remove or ():
        if item not in old:
            raise NotFound(f"{item!r} is not {what}. {near_miss(item, old)}".strip())
    return [item for item in (*old, *(add or ())) if item not in (remove or ())]
