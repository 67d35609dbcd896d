"""Where Tenfold keeps its files, and the token that local commands use."""

import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_data_path

from tenfold.errors import Unauthorized


def _home() -> Path:
    return Path(os.environ.get("TENFOLD_HOME") or user_data_path("tenfold")).expanduser().absolute()


def _token() -> str | None:
    return os.environ.get("TENFOLD_TOKEN", "").strip() or None


@dataclass(frozen=True)
class Settings:
    """By default, from TENFOLD_HOME and TENFOLD_TOKEN."""

    home: Path = field(default_factory=_home)
    token: str | None = field(default_factory=_token, repr=False)

    @property
    def token_file(self) -> Path:
        """Holds the admin token of a server that was given none."""
        return self.home / "token"

    def database_url(self, given: str | None) -> str:
        """The URL that was given, or else that of the SQLite file in the home folder."""
        return given or f"sqlite:///{self.home / 'tenfold.db'}"

    def credential(self) -> str:
        """The token to send: the one given, or else that of the server on this machine."""
        if self.token:
            return self.token
        try:
            return self.token_file.read_text().strip()
        except OSError:
            raise Unauthorized(
                "There is no token to send. Set TENFOLD_TOKEN to one from the server's admin."
            ) from None

    def admin_token(self) -> str:
        """The token given, or else the stored one, which is made on first use."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.token and not self.token_file.exists():
            # A link appears whole or not at all, so servers that start together agree.
            with tempfile.NamedTemporaryFile("w", dir=self.home) as draft:
                draft.write(new_token() + "\n")
                draft.flush()
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, self.token_file)
        return self.credential()


def new_token() -> str:
    """A token of 256 random bits."""
    return "tf_" + secrets.token_urlsafe(32)
