"""Small stored studies, and a look at what a home holds."""

import os
import tarfile
from pathlib import Path

from tests.support.studies import RIDGE, choices, family, regression_table

FIRST_RELEASE = Path(__file__).parent / "releases" / "0.1.0.tar.xz"


def unpack(release, folder):
    with tarfile.open(release) as tar:
        # Debian 12's Python 3.11.2 has no filters, and later ones warn without one.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)


def home():
    return Path(os.environ["TENFOLD_HOME"])


def unpack_first_release():
    """Fills TENFOLD_HOME with the studies `asked`, `nested` and `flat`, and their models."""
    unpack(FIRST_RELEASE, home())


def stored(folder=None):
    """The tables, folds and models under a folder, by default anywhere in the home."""
    return sorted((folder or home()).rglob("[0-9a-f]" * 64))


def ridge_study(api, name, rows=30):
    """Creates a study, which has a table and folds even if no worker runs. Gives its plan."""
    data = {"dataset": api.upload(regression_table(rows)), "target": "y"}
    models = {"ridge": family(RIDGE, ridge__alpha=choices(1.0, 2.0))}
    api.create(name=name, data=data, models=models, sampler="grid", cv={"folds": 2})
    return api.study(name)["plan"]


def files_of(api, name):
    """A study's table and folds, as the API serves them."""
    table = api.get(f"/datasets/{api.study(name)['plan']['table_file']}/table")
    return table.raise_for_status().content, api.ok("GET", f"/studies/{name}/folds")


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_a_bit(path):
    """Changes a file, but not its size."""
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def dies_at(patch, owner, name, call=1):
    """Makes the nth call of a function end everything, with no clean-up by `except Exception`."""
    real, calls = getattr(owner, name), []

    def deadly(*arguments, **keywords):
        calls.append(name)
        if len(calls) == call:
            raise KeyboardInterrupt
        return real(*arguments, **keywords)

    patch.setattr(owner, name, deadly)
