"""Tokens and workers, as the server shows them."""

from datetime import datetime
from typing import Literal

from pydantic import model_validator

from tenfold.wire import Name, Reply, Request, Seconds, UserName

Role = Literal["viewer", "member", "worker", "admin"]


class Identity(Reply):
    """Whose token a request carried."""

    name: str
    role: Role
    study: str | None = None
    """The one study that the token is limited to."""
    study_id: int | None = None
    expires_at: datetime | None = None


class NewToken(Request):
    """A request for a token. Studies belong to its name, so a later token of that name has them."""

    name: UserName
    role: Role
    study: Name | None = None
    """Limit the token to this study. It ends when the study is deleted."""
    expires_in: Seconds | None = None
    """The seconds after which it stops working. By default, it never does."""

    @model_validator(mode="after")
    def _admins_are_unlimited(self) -> "NewToken":
        if self.study and self.role == "admin":
            raise ValueError("role: a token for one study is a viewer's, member's or worker's")
        return self


class TokenInfo(Identity):
    """A token, without its secret."""

    created_at: datetime


class IssuedToken(TokenInfo):
    """A new token. The server keeps only a hash, so this is the one time that it is shown."""

    token: str


class TokenPage(Reply):
    """A page of tokens."""

    tokens: list[TokenInfo]
    next_page_token: str | None


class WorkerStatus(Reply):
    """A worker process that was seen in the last hour."""

    id: str
    host: str
    versions: dict[str, str]
    """Library versions, and under `code MODULE` the hash of each module given with `--allow`."""
    import_errors: dict[str, str] = {}
    """Why importing a module failed there, by the module's name."""
    alive: bool
    last_heartbeat: datetime
    study: str | None
    """What it is working on."""
    job: str | None


class WorkerPage(Reply):
    """A page of workers, and the depth of the queue."""

    workers: list[WorkerStatus]
    queued_jobs: int
    running_jobs: int
    next_page_token: str | None
