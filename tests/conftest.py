"""What every test shares: a clean environment, and real Postgres and Redis on demand."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.support.servers import NotInstalled, Postgres, Redis

# These are read when numpy is first imported, which is why they are not set in a fixture.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
for variable in [name for name in os.environ if name.startswith("TENFOLD_")]:
    del os.environ[variable]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis mixes in literals from whichever of our modules happen to be imported, so a seeded
# test's examples would depend on the tests that ran before it. No setting turns that off.
providers._get_local_constants = lambda: providers._local_constants

MEMORY = Path("/dev/shm")
SLOWEST_FIRST = ["faults", "app", "test_docs.py", "deployment", "service", "search_cv", "storage"]


def pytest_configure(config):
    """Keeps temporary files in memory if there is room, since each commit waits for the disk."""
    if "TMPDIR" in os.environ or not MEMORY.is_dir():
        return
    if shutil.disk_usage(MEMORY).free < 4 * 2**30 or os.statvfs(MEMORY).f_flag & os.ST_NOEXEC:
        return
    folder = tempfile.mkdtemp(prefix="tests-", dir=MEMORY)
    Path(folder).chmod(0o711)  # Postgres may run as another user.
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Leaves the quick files for the end, so that no test process waits long for another."""
    ranks = {name: rank for rank, name in enumerate(SLOWEST_FIRST)}
    tests = Path(__file__).parent
    items.sort(key=lambda item: ranks.get(item.path.relative_to(tests).parts[0], len(ranks)))


def _fail_skip_under_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"Under CI nothing may be skipped. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_skip_under_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_under_ci((yield))


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory) -> None:
    """Keeps fixtures that outlive a test out of the user's own data folder."""
    os.environ["TENFOLD_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def _test_home(tmp_path_factory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        # Not `mktemp`, which lists every earlier test's folder to number this one.
        patch.setenv("TENFOLD_HOME", tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))
        yield


@pytest.fixture(autouse=True)
def broken_shortcuts() -> Iterator[list[str]]:
    """Fails a test in which a shortcut raised, which its results alone would never show."""
    found: list[str] = []
    if not logging.getLogger("tenfold").isEnabledFor(logging.WARNING):
        logging.getLogger("tenfold").setLevel(logging.WARNING)  # An earlier command silenced it.
    handler = logging.Handler(logging.WARNING)
    handler.addFilter(lambda record: record.getMessage().startswith("The shortcut for"))
    handler.emit = lambda record: found.append(record.getMessage())
    logging.getLogger("tenfold.worker").addHandler(handler)
    yield found
    logging.getLogger("tenfold.worker").removeHandler(handler)
    assert not found


def _running(server_class):
    try:
        server = server_class()
    except NotInstalled as missing:
        pytest.skip(str(missing))
    with server:
        yield server


@pytest.fixture(scope="session")
def postgres_server() -> Iterator[Postgres]:
    """One for each test process. A test that stops it must start it again."""
    yield from _running(Postgres)


@pytest.fixture(scope="session")
def redis_server() -> Iterator[Redis]:
    """One for each test process. A test that stops it must start it again."""
    yield from _running(Redis)


@pytest.fixture
def postgres_url(postgres_server) -> Iterator[str]:
    """An empty Postgres database."""
    url = postgres_server.create_database()
    yield url
    postgres_server.drop_database(url)


@pytest.fixture
def redis_url(redis_server) -> str:
    """An empty Redis."""
    redis_server.flush()
    return redis_server.url


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path) -> str:
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'tenfold.db'}"
    return request.getfixturevalue("postgres_url")
