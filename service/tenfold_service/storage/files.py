"""Tables, folds and models: files named by their SHA-256."""

import errno
import hashlib
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from tenfold.errors import DiskFull, NotFound

_DRAFT_LIFE_SECONDS = 86_400


class FileStore:
    """A folder that several servers may share. A file is whole before SQL names it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._drafts = folder / "drafts"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._drafts.mkdir(exist_ok=True)
        self._threads = threading.Lock()
        self._processes = FileLock(folder / "lock")
        self._drop_old_drafts()

    def path(self, digest: str) -> Path:
        """Where a stored file is."""
        if re.fullmatch("[0-9a-f]{64}", digest) and (path := self._folder / digest).is_file():
            return path
        raise NotFound(
            f"The file {digest[:64]!r} is not in TENFOLD_HOME. Servers that share a database "
            "must share that folder, and a backup must include it."
        )

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A path to write to. Whatever is there is removed afterwards, unless it was kept."""
        try:
            with tempfile.TemporaryDirectory(dir=self._drafts) as folder:
                yield Path(folder) / "draft"
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise DiskFull(
                    "The server's disk is full; nothing was stored. Free some space and retry."
                ) from error
            raise

    @contextmanager
    def keeping(self, draft: Path) -> Iterator[str]:
        """Store a draft durably, and give its digest to the block that commits a row naming it.

        The file stays even if the block fails, because a commit whose answer was lost may have
        happened. `release` is the way to remove it.
        """
        with draft.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            os.fsync(file.fileno())
        with self._threads, self._processes:
            draft.replace(self._folder / digest)
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
            yield digest

    def release(self, digests: Iterable[str], is_named: Callable[[str], bool]) -> list[str]:
        """Remove and return those of the files that no row names any more."""
        with self._threads, self._processes:
            unnamed = [digest for digest in digests if not is_named(digest)]
            for digest in unnamed:
                (self._folder / digest).unlink(missing_ok=True)
        return unnamed

    def _drop_old_drafts(self) -> None:
        """Remove what a killed server left. Younger drafts may be another server's."""
        for folder in self._drafts.iterdir():
            with suppress(OSError):
                if folder.stat().st_mtime < time.time() - _DRAFT_LIFE_SECONDS:
                    (folder / "draft").unlink(missing_ok=True)
                    folder.rmdir()
