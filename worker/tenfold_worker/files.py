"""A pool's private folder, and the cache of fetched files that its workers share."""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import platformdirs

from tenfold import limits
from tenfold.errors import DamagedFile, TenfoldError

CACHE_BYTES = 4 * 2**30
"""Past this, the files that have gone unused the longest are dropped."""

_DOWNLOAD_WAIT_SECONDS = 60.0
"""How long to wait for another worker's download, which may be frozen, before making one's own."""

_REVIEW_SECONDS = 4.0
"""A pool asks the server about its cached files at most this often, whatever its size."""

Download = Callable[[str, IO[bytes]], None]


def _digest_of(file: Any) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()


def _try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def remove_dead_pools(parent: Path) -> None:
    """Remove the folders, with the tables in them, that killed pools have left in `parent`."""
    if parent.is_dir():
        with _exclusive_lock(parent):
            for marker in parent.glob("pool-*/in-use"):
                with contextlib.suppress(OSError), marker.open("r+b") as theirs:
                    if _try_lock(theirs):
                        shutil.rmtree(marker.parent)


@contextlib.contextmanager
def _exclusive_lock(parent: Path) -> Iterator[None]:
    with open(parent / "pools.lock", "ab", opener=partial(os.open, mode=0o600)) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def private_folder(parent: Path | None) -> Iterator[Path]:
    """A folder that only this user can read, removed at the end with all the data in it.

    Folders that killed pools have left in `parent` are removed first.
    """
    parent = parent or platformdirs.user_cache_path("tenfold")
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    remove_dead_pools(parent)
    with _exclusive_lock(parent):
        folder = Path(tempfile.mkdtemp(prefix="pool-", dir=parent))
        ours = (folder / "in-use").open("wb")
        fcntl.flock(ours, fcntl.LOCK_EX)
    with ours:
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


class FileCache:
    """Files fetched from the server, by SHA-256. Several processes may share the folder."""

    def __init__(self, folder: Path, download: Download, capacity: int = CACHE_BYTES) -> None:
        self._folder, self._download, self._capacity = folder, download, capacity
        self._checked: dict[str, tuple[int, int, int]] = {}
        """By digest: the inode, size and time of change that a file had when it was hashed."""

    @contextlib.contextmanager
    def hold(self, digest: str) -> Iterator[Path]:
        """The file's path, fetched if need be. No process drops it until the block ends.

        A cached file that is damaged is fetched again. Raises DamagedFile if the server's is.
        """
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            raise TenfoldError(f"{digest!r} is not a SHA-256 digest")
        path = self._folder / digest
        with self._open(path) or self._fetch(path):
            # The time of access orders eviction. The time of change must stay as it is.
            os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
            yield path

    def drop_unneeded(self, unneeded: Callable[[Sequence[str]], Sequence[str]]) -> None:
        """Drop the cached files that `unneeded` picks: those whose studies have been deleted."""
        marker = self._folder / ".reviewed"
        with contextlib.suppress(FileNotFoundError):
            if 0 <= time.time() - marker.stat().st_mtime < _REVIEW_SECONDS:
                return
        cached = [path.name for path in self._folder.glob("[0-9a-f]" * 64)]
        if cached:
            with contextlib.suppress(OSError):  # a full disk is when files most need dropping
                marker.touch()
        for start in range(0, len(cached), limits.PAGE):
            for digest in set(cached).intersection(unneeded(cached[start : start + limits.PAGE])):
                self._drop(self._folder / digest)

    def _drop(self, path: Path) -> bool:
        """Remove a file unless a job holds it; whether it was removed."""
        with contextlib.suppress(FileNotFoundError), path.open("r+b") as file:
            if _try_lock(file):
                path.unlink()
                self._checked.pop(path.name, None)
                return True
        return False

    def _open(self, path: Path) -> IO[bytes] | None:
        try:
            file = path.open("rb")
        except FileNotFoundError:
            return None
        fcntl.flock(file, fcntl.LOCK_SH)
        if (stat := os.fstat(file.fileno())).st_nlink:
            state = stat.st_ino, stat.st_size, stat.st_mtime_ns
            if self._checked.get(path.name) == state or _digest_of(file) == path.name:
                self._checked[path.name] = state
                return file
            path.unlink(missing_ok=True)
        file.close()
        return None

    def _fetch(self, path: Path) -> IO[bytes]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._folder / ".turn").open("ab") as turn:
            deadline = time.monotonic() + _DOWNLOAD_WAIT_SECONDS
            while not (path.exists() or _try_lock(turn)) and time.monotonic() < deadline:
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
            if _digest_of(part) != path.name:
                raise DamagedFile(
                    f"The file {path.name} was damaged on its way from the server. "
                    "Check any proxy in between, and resume the study."
                )
            with contextlib.suppress(FileExistsError):
                path.hardlink_to(part.name)
            stat = os.fstat(part.fileno())
            self._checked[path.name] = stat.st_ino, stat.st_size, stat.st_mtime_ns

    def _make_room(self) -> None:
        files = []
        for path in self._folder.glob("[!.]*"):
            with contextlib.suppress(FileNotFoundError):
                files.append((path.stat(), path))
        excess = sum(stat.st_size for stat, _ in files) - self._capacity
        for stat, path in sorted(files, key=lambda entry: entry[0].st_atime_ns):
            if excess <= 0:
                return
            if self._drop(path):
                excess -= stat.st_size
