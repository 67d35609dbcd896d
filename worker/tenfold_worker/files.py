"""A pool's private folder, and the cache of fetched files that its workers share."""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import platformdirs

from tenfold.errors import TenfoldError

CACHE_BYTES = 4 * 2**30
"""Past this, the files that have gone unused the longest are dropped."""

_TURN_SECONDS = 60.0
"""How long to wait for another worker's download, which may be frozen, before making one's own."""

Download = Callable[[str, IO[bytes]], None]


def _try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def private_folder(parent: Path | None) -> Iterator[Path]:
    """A folder that only this user can read, removed at the end with all the data in it.

    Folders that killed pools have left in `parent` are removed first.
    """
    parent = parent or platformdirs.user_cache_path("tenfold")
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (parent / "pools.lock").open("ab") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for marker in parent.glob("pool-*/in-use"):
            with contextlib.suppress(OSError), marker.open("r+b") as theirs:
                if _try_lock(theirs):
                    shutil.rmtree(marker.parent)
        folder = Path(tempfile.mkdtemp(prefix="pool-", dir=parent))
        ours = (folder / "in-use").open("wb")
        fcntl.flock(ours, fcntl.LOCK_EX)
    with ours:
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


class FileCache:
    """Files by SHA-256. Several processes may share the folder."""

    def __init__(self, folder: Path, download: Download, capacity: int = CACHE_BYTES) -> None:
        self._folder, self._download, self._capacity = folder, download, capacity

    @contextlib.contextmanager
    def hold(self, digest: str) -> Iterator[Path]:
        """The file's path, fetched if need be. No process drops it until the block ends."""
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            raise TenfoldError(f"{digest!r} is not a SHA-256 digest")
        path = self._folder / digest
        with self._open(path) or self._fetch(path):
            os.utime(path)
            yield path

    def _open(self, path: Path) -> IO[bytes] | None:
        try:
            file = path.open("rb")
        except FileNotFoundError:
            return None
        fcntl.flock(file, fcntl.LOCK_SH)
        if os.fstat(file.fileno()).st_nlink:
            return file
        file.close()
        return None

    def _fetch(self, path: Path) -> IO[bytes]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._folder / ".turn").open("ab") as turn:
            deadline = time.monotonic() + _TURN_SECONDS
            while not _try_lock(turn) and time.monotonic() < deadline:
                time.sleep(0.005)
            while not (file := self._open(path)):
                self._store(path)
            self._make_room()
            return file

    def _store(self, path: Path) -> None:
        with tempfile.NamedTemporaryFile(dir=self._folder, prefix="part-") as part:
            fcntl.flock(part, fcntl.LOCK_SH)
            self._download(path.name, part)
            part.seek(0)
            if hashlib.file_digest(part, "sha256").hexdigest() != path.name:
                raise TenfoldError(
                    f"The server's file {path.name} is damaged. Restore it from a backup."
                )
            with contextlib.suppress(FileExistsError):
                path.hardlink_to(part.name)

    def _make_room(self) -> None:
        files = []
        for path in self._folder.glob("[!.]*"):
            with contextlib.suppress(FileNotFoundError):
                files.append((path.stat(), path))
        excess = sum(stat.st_size for stat, _ in files) - self._capacity
        for stat, path in sorted(files, key=lambda entry: entry[0].st_mtime_ns):
            if excess <= 0:
                return
            with contextlib.suppress(FileNotFoundError), path.open("r+b") as file:
                if _try_lock(file):
                    path.unlink()
                    excess -= stat.st_size
