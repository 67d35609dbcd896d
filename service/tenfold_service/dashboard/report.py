"""A study's page as one file, with the dashboard's own scripts and the replies that they need."""

import posixpath
import re
import secrets
from base64 import b64encode
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from tenfold_service.dashboard.assets import STATIC, STYLES, plotly_script, templates

_ENTRY = "js/pages/study.js"
_IMPORT = re.compile(r'(?<= from ")\.[\w./-]+(?=";)')
_MAX_SEARCHES = 21


def render_report(fetch: Callable[[str], Any]) -> str:
    """The page as HTML. It is made to be passed on, so it holds only what a viewer may see.

    `fetch` gives the JSON of a GET under the study's address: of "", "/result" and so on.
    """

    def get(path: str) -> Any:
        return fetch(f"{path}{'&' if '?' in path else '?'}redact=true")

    study = get("")
    plan = study["plan"]
    searches = len(plan["units"]) if plan else 1 + (study["spec"].get("outer_folds") or 0)
    searches = searches if searches <= _MAX_SEARCHES else 1
    views = ["sample", "curves", *(["splits"] if plan else [])]
    paths = ["/result", "/importances"]
    paths += [f"/{view}?search={search}" for search in range(searches) for view in views]
    saved = {
        "at": datetime.now(UTC).isoformat(),
        "searches": searches,
        "replies": {f"/studies/{study['name']}{path}": get(path) for path in paths},
    }
    modules: dict[str, str] = {}
    _add_module(_ENTRY, modules)
    return (
        templates()
        .get_template("report.html")
        .render(
            title=study["name"],
            given={"study": study, "saved": saved},
            nonce=secrets.token_hex(16),
            css="\n".join((STATIC / name).read_text("utf-8") for name in STYLES),
            plotly=plotly_script().read_text("utf-8").replace("</script", r"<\/script"),
            imports={"imports": modules},
            entry=_ENTRY,
            icon=_data_url("image/svg+xml", (STATIC / "icon.svg").read_text("utf-8")),
        )
    )


def _add_module(name: str, modules: dict[str, str]) -> str:
    """Add a module and all that it imports, as data URLs. Those can import only by mapped name."""

    def mapped(relative: re.Match[str]) -> str:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(name), relative[0]))
        return _add_module(path, modules)

    if name not in modules:
        modules[name] = ""
        source = _IMPORT.sub(mapped, (STATIC / name).read_text("utf-8"))
        modules[name] = _data_url("text/javascript", source)
    return name


def _data_url(media_type: str, text: str) -> str:
    return f"data:{media_type};base64,{b64encode(text.encode()).decode()}"
