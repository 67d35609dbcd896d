"""The parts of a running server that every operation draws on."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from tenfold.errors import Conflict
from tenfold.settings import Settings
from tenfold_service.commits import GroupCommits
from tenfold_service.integrations import TrustedProxy, Webhook
from tenfold_service.queueing.redis_queue import RedisQueue
from tenfold_service.queueing.scheduler import Scheduler
from tenfold_service.queueing.signals import Signals
from tenfold_service.queueing.webhook import WebhookSender
from tenfold_service.storage.database import Database
from tenfold_service.storage.files import FileStore
from tenfold_service.storage.migrate import migrate
from tenfold_service.storage.study_cache import StudyCache

_COLLECT_SECONDS = 60.0


@dataclass(frozen=True)
class ServiceSettings:
    """How a server is set up."""

    home: Path
    admin_token: str = field(repr=False)
    database: str | None = field(default=None, repr=False)
    """By default, a SQLite file in `home`."""
    redis: str | None = field(default=None, repr=False)
    """Without it, workers wait on the server for their jobs."""
    lease_seconds: float = 15.0
    """A job whose worker is silent for this long is handed out again."""
    schedules: bool = True
    """Whether to keep every study going. If not, only those that its own requests touch."""
    proxy: TrustedProxy | None = None
    webhook: Webhook | None = None


class Service:
    """A running server's database, file store, study cache and scheduler.

    It opens and migrates the database when made, and runs its background threads while entered.
    """

    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.redis = None if settings.redis is None else RedisQueue(settings.redis)
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.database = Database(Settings(home=settings.home).database_url(settings.database))
        with ExitStack() as opened:
            opened.callback(self.database.close)
            migrate(self.database)
            self.files = FileStore(settings.home / "files", self.database)
            if not opened.enter_context(self.files.in_use()):
                raise Conflict("This database is being restored. Try again when that has ended.")
            self.files.adopt()
            self.files.collect()
            self._opened = opened.pop_all()
        self._stopping = threading.Event()
        self._collector = threading.Thread(target=self._collect_until_stopped, daemon=True)
        self.studies = StudyCache(self.database)
        self.commits = GroupCommits()
        self._opened.callback(self.commits.close)
        self.signals = Signals()
        self.scheduler = Scheduler(
            self.database, self.studies, self.signals, self.redis, everything=settings.schedules
        )

    def __enter__(self) -> Self:
        if self.settings.webhook:
            sender = WebhookSender(self.database, self.settings.webhook)
            sender.start()
            self._opened.callback(sender.stop)
        self.scheduler.start()
        self._collector.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self.scheduler.stop()
        self._collector.join()
        self._opened.close()

    def _collect_until_stopped(self) -> None:
        while not self._stopping.wait(_COLLECT_SECONDS):
            self.files.collect()
