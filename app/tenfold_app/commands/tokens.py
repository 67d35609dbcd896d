"""`tenfold token`: create, list and revoke."""

import re
from enum import StrEnum
from typing import Annotated

import typer

from tenfold_app.commands.options import AsJson, Url, option
from tenfold_app.listing import local_time, print_json, print_table, say

app = typer.Typer(help="Create, list and revoke tokens.", no_args_is_help=True)

TokenName = Annotated[str, typer.Argument(help="Whose token it is. Their studies go by this name.")]


class RoleChoice(StrEnum):
    """The values of --role."""

    VIEWER = "viewer"
    MEMBER = "member"
    WORKER = "worker"
    ADMIN = "admin"


@app.command(epilog="Example: tenfold token create ci --role member")
def create(
    name: TokenName,
    role: Annotated[RoleChoice, option("ROLE", "What the token may do.")],
    study: Annotated[str | None, option("STUDY", "Limit it to this study.", metavar="NAME")] = None,
    expires_in: Annotated[
        str | None,
        option(
            "EXPIRES_IN",
            "Its lifetime, such as 90m, 12h or 30d.",
            metavar="TIME",
            show_default="no end",
        ),
    ] = None,
    url: Url = None,
) -> None:
    """Make a token, and print it alone. It cannot be shown again."""
    from tenfold_app.connection import connected

    seconds = None if expires_in is None else _seconds(expires_in)
    with connected(url) as client:
        say(client.create_token(name, role.value, study=study, expires_in=seconds).token)


def _seconds(lifetime: str) -> float:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", lifetime.strip())):
        raise typer.BadParameter(
            "Give a number and one of s, m, h, d or w, as in 12h.", param_hint="--expires-in"
        )
    return float(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}[found[2]]


@app.command("list", epilog="Example: tenfold token list --json")
def list_tokens(url: Url = None, as_json: AsJson = False) -> None:
    """List tokens, without their secrets."""
    from tenfold_app.connection import connected

    with connected(url) as client:
        tokens = client.list_tokens()
    if as_json:
        print_json({"tokens": tokens})
    elif tokens:
        rows = [
            (
                token.name,
                token.role,
                local_time(token.created_at),
                local_time(token.expires_at) if token.expires_at else "never",
                token.study or "(all)",
            )
            for token in tokens
        ]
        print_table(("Name", "Role", "Created", "Expires", "Study"), rows)
    else:
        say("There are no tokens but the server's own.", err=True)


@app.command(epilog="Example: tenfold token revoke ci")
def revoke(name: TokenName, url: Url = None) -> None:
    """Revoke a token, at once on every server."""
    from tenfold_app.connection import connected

    with connected(url) as client:
        client.revoke_token(name)
    say(f"The token of {name} is revoked.")
