"""Makes a backup, while servers go on working."""

import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import URL, Connection, MetaData, func, select

from tenfold.errors import Conflict, NotFound
from tenfold_migrations import VERSION_TABLE
from tenfold_service.storage import disk, file_records, schema
from tenfold_service.storage.backups import rows
from tenfold_service.storage.backups.folder import BackupFolder, Manifest
from tenfold_service.storage.database import Database, parse_url
from tenfold_service.storage.files import find_intact, pause_collection
from tenfold_service.storage.migrate import current_revision, upgrade


def back_up(home: Path, url: str, path: Path, *, replace: bool = False) -> Manifest:
    """Save a database and its files in a folder, in place of its earlier backup there.

    The database is only read, and is not migrated. A backup of another database in the folder
    is refused, unless `replace` is set. Files that were already lost are listed in the manifest.
    """
    _require_file(parse_url(url))
    folder, root = BackupFolder(path), home / "files"
    with (
        closing(Database(url, allow_standby=True)) as database,
        rows.explaining_errors("No backup was made."),
    ):
        with database.read() as connection:
            if current_revision(connection) is None:
                raise _nothing_to_save(database.location())
            database_id = file_records.database_id_if_any(connection)
        if not root.is_dir():
            raise NotFound(
                f"{home} has no folder `files`, so it is not the home of this database's server. "
                "Set TENFOLD_HOME as the server has it."
            )
        with folder.writing(), pause_collection(root):
            if not replace:
                _require_same_database(folder, database_id, database.location())
            snapshot = folder.draft()
            with closing(Database(snapshot)) as copy, copy.write() as saved:
                _copy_rows(database, saved)
                named = sorted(file_records.named(saved))
                lost = [digest for digest in named if not _copy_file(root, digest, folder)]
                descriptions = {digest: file_records.describe(saved, digest) for digest in lost}
                studies = saved.execute(select(func.count(schema.studies.c.id))).scalar_one()
            manifest = Manifest(
                created_at=datetime.now(UTC),
                location=database.location(),
                database_id=database_id,
                snapshot=disk.digest_of(snapshot),
                studies=studies,
                files=[digest for digest in named if digest not in descriptions],
                lost={digest: found.words for digest, found in descriptions.items() if found},
            )
            folder.commit(manifest, snapshot)
    return manifest


def _require_file(url: URL) -> None:
    if url.get_backend_name() == "sqlite" and not Path(str(url.database)).is_file():
        raise _nothing_to_save(str(url.database))


def _nothing_to_save(location: str) -> NotFound:
    return NotFound(
        f"There is no Tenfold database at {location}. Run this where the server runs, with its "
        "TENFOLD_HOME and TENFOLD_DATABASE."
    )


def _require_same_database(folder: BackupFolder, database_id: str | None, location: str) -> None:
    if (old := folder.manifest()) is None:
        return
    if old.location != location or old.database_id not in (None, database_id):
        raise Conflict(
            f"{folder.path} holds the backup of another database, which was at {old.location} "
            f"on {old.created_at:%Y-%m-%d}. Name another folder, or add --replace to overwrite it."
        )


def _copy_rows(database: Database, saved: Connection) -> None:
    """Give an empty database the schema and the rows that another has at one moment."""
    with database.snapshot() as source:
        upgrade(saved, current_revision(source) or "head")
        tables = MetaData()
        tables.reflect(saved)
        left_out = {VERSION_TABLE, *rows.TRANSIENT}
        copied = [table for table in tables.sorted_tables if table.name not in left_out]
        for table in copied:
            saved.execute(table.delete())  # a migration has made a row in `identity`
        rows.copy(source, saved, copied)


def _copy_file(root: Path, digest: str, folder: BackupFolder) -> bool:
    """Put a file in the backup, unless it is there; whether the backup then has it intact."""
    if disk.is_intact(folder.file(digest), digest):
        return True
    if (source := find_intact(root, digest)) is None:
        return False
    shutil.copyfile(source, draft := folder.draft())
    disk.move_into_place(draft, folder.file(digest))
    return True
