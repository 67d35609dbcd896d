"""Where the templates, styles and scripts lie."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

STATIC = Path(__file__).parent / "static"
STYLES = ("css/theme.css", "css/layout.css", "css/controls.css", "css/study.css")
"""Under STATIC, in the order in which they apply."""


def plotly_script() -> Path:
    """plotly.js as the plotly wheel ships it, found without importing that package."""
    spec = find_spec("plotly")
    assert spec and spec.origin, "plotly is a dependency"
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


@cache
def templates() -> "Environment":
    """The templates, in which every value is escaped."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Families and parameters are shown in the order in which their author wrote them.
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
