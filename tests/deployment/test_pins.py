import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.cluster import ROOT


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    """If this fails, run `make constraints`."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    pins = {
        canonicalize_name(pin.name): str(pin.specifier).removeprefix("==")
        for pin in map(Requirement, (ROOT / "constraints.txt").read_text().splitlines())
    }
    unpinned = [
        str(wanted)
        for wanted in map(Requirement, project["dependencies"] + extras)
        if (version := pins.get(canonicalize_name(wanted.name))) is None
        or version not in wanted.specifier
    ]
    assert unpinned == []
