"""`Client`: the connection to a server, with its studies, datasets and tokens."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import IO, TYPE_CHECKING, Any, Literal, NoReturn

from tenfold import limits
from tenfold.admin import (
    Identity,
    IssuedToken,
    Role,
    TokenInfo,
    TokenPage,
    WorkerPage,
    WorkerStatus,
)
from tenfold.client.address import Address
from tenfold.client.files import PathLike, table_file
from tenfold.client.history_reader import HistoryReader
from tenfold.client.keywords import UNSET, Fields, given
from tenfold.client.leases import LeaseRenewer
from tenfold.client.study import Study
from tenfold.client.transport import Transport
from tenfold.client.values import to_json
from tenfold.datasets import Dataset, DatasetPage, ReadOptions, StoredDataset
from tenfold.errors import InvalidInput, NotFound, TooLarge, Unauthorized
from tenfold.objectives import Constraint
from tenfold.optional import requiring_full_package
from tenfold.settings import Settings
from tenfold.spec import (
    Budget,
    CvSpec,
    DataSpec,
    Direction,
    ModelSpec,
    PrunerSpec,
    SamplerSpec,
    StudySpec,
)
from tenfold.studies import StudyInfo, StudyKind, StudyPage, StudyState, StudySummary
from tenfold.wire import NAME_PATTERN, USER_PATTERN

if TYPE_CHECKING:
    from pandas import DataFrame

DEFAULT_URL = "http://127.0.0.1:8000"


class Client(HistoryReader):
    """A connection to a Tenfold server, through which studies are created and found.

    Threads may share a client, and it works after a fork and when pickled. A pickle holds the
    token. What the server refuses is raised as the matching class of `tenfold.errors`.

    Args:
        url: The server's address. By default TENFOLD_URL, or else `http://127.0.0.1:8000`.
        token: By default TENFOLD_TOKEN or, for a server on this machine, the one in TENFOLD_HOME.
        patience: For how many seconds to wait out an outage before raising `Unavailable`.
            A server that has never answered is not waited for.
        lease_seconds: How long after this process dies its trials are handed out again.

    Attributes:
        url: The server's address.

    Example:
        >>> import tenfold
        >>> with tenfold.Client() as client:
        ...     study = client.create_study(space={"x": {"type": "int", "low": 0, "high": 3}})
        ...     best = study.optimize(lambda trial: (trial.params["x"] - 2) ** 2, trials=4)
        >>> best.params
        {'x': 2}
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience: float = 300.0,
        lease_seconds: float = 60.0,
    ) -> None:
        address = Address.parse(url or os.environ.get("TENFOLD_URL") or DEFAULT_URL)
        self.url = str(address)
        self._transport = Transport(address, _credential(address, token), patience)
        self._leases = LeaseRenewer(self._transport, lease_seconds)

    @staticmethod
    def local(*, workers: int | None = None) -> "Client":
        """Give a client of a private server, which runs in this process until the client closes.

        Studies are kept in TENFOLD_HOME or TENFOLD_DATABASE, as by commands without `--url`. It
        needs the full package.

        Args:
            workers: How many processes fit a cross-validated study. By default, one for each
                core. They start with the first such study.

        Example:
            >>> import tenfold
            >>> def objective(trial):
            ...     return (trial.suggest_int("x", 0, 3) - 2) ** 2
            >>> with tenfold.Client.local() as client:
            ...     client.create_study(direction="minimize").optimize(objective, 4).params
            {'x': 2}
        """
        with requiring_full_package("Client.local()"):
            client: Client = import_module("tenfold_app.local_client").LocalClient(workers)
        return client

    def __repr__(self) -> str:
        return f"<Client of {self.url}>"

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections, and stop renewing the leases of unfinished trials."""
        self._leases.close()
        self._transport.close()

    def create_study(
        self,
        spec: StudySpec | Fields | None = None,
        /,
        *,
        name: str | None = UNSET,
        description: str = UNSET,
        tags: Sequence[str] = UNSET,
        editors: Sequence[str] = UNSET,
        direction: Direction | None = UNSET,
        objectives: Mapping[str, Direction] | None = UNSET,
        constraints: Mapping[str, Constraint | Fields] = UNSET,
        space: Fields | None = UNSET,
        inferred: Sequence[str] = UNSET,
        sampler: str | SamplerSpec | Fields = UNSET,
        pruner: str | PrunerSpec | Fields | None = UNSET,
        budget: Budget | Fields = UNSET,
        seed: int = UNSET,
        start_from: Sequence[str] = UNSET,
        past_values: Fields = UNSET,
        folds: int | None = UNSET,
        outer_folds: int | None = UNSET,
        confirm: int | None = UNSET,
        data: DataSpec | Fields | None = UNSET,
        models: Mapping[str, ModelSpec | Fields] | None = UNSET,
        cv: str | CvSpec | Fields = UNSET,
        outer_cv: str | CvSpec | Fields | None = UNSET,
        metric: str | None = UNSET,
        metrics: Sequence[str] = UNSET,
        select: Literal["best", "simplest"] = UNSET,
        costs: Fields | None = UNSET,
        adjust: bool | None = UNSET,
        feature_importance: bool | None = UNSET,
        fit_timeout: float = UNSET,
        curves: Sequence[Literal["validation", "learning"]] | None = UNSET,
        **unknown: NoReturn,  # a type checker refuses these, and the server names the nearest
    ) -> Study:
        """Create a study, or get the one that already has this name and these settings.

        Give `space` for an ask/tell study, in which your code trains, or `data` for a
        cross-validated one, in which Tenfold's workers do. With neither, the objective's
        `suggest_*` calls define the space. Values are as in a study file (docs/study-file.md).

        Args:
            spec: A whole study, as a `StudySpec` or a dict. Keywords override its fields.
            name: Letters, digits, `.`, `_` and `-`. By default, a random name.
            description: Any text, which lists show and search.
            tags: Labels by which the study and its trials are found.
            editors: Members who may run and change the study, but not delete or share it.
            direction: Whether to `minimize` (the default) or `maximize` an ask/tell value.
            objectives: Several named values, each with its direction, in place of `direction`.
            constraints: Limits on metrics, as in `{"memory_gb": {"max": 16}}`.
            space: The parameters by name, as in `{"k": {"type": "int", "low": 1, "high": 9}}`.
            inferred: Those of them whose ranges and conditions follow the objective's calls.
            sampler: How parameters are chosen, such as `auto` (the default), `grid` or `tpe`.
            pruner: When trials stop early, such as `median` or `halving`.
            budget: Limits such as `trials`, `seconds`, `plateau`, `target` and `parallel`.
            seed: Seeds the sampler and the folds.
            start_from: The names of earlier studies, whose trials guide the sampler.
            past_values: For ask/tell: what a parameter was in earlier trials that lack it.
            folds: For ask/tell: each trial runs on this many folds, and its value is their mean.
            outer_folds: For ask/tell: repeat the search inside this many outer folds.
            confirm: For ask/tell: run the winner afresh this many times at the end.
            data: The table and its target, as in `{"dataset": dataset.id, "target": "y"}`.
            models: Families of pipelines by name. By default, some that suit the table.
            cv: How rows are split into folds.
            outer_cv: How rows are split into outer folds, which makes the study nested.
            metric: The name of the scikit-learn scorer to maximize.
            metrics: Further scorers to record.
            select: Whether to refit the `best` trial, or the `simplest` of those close to it.
            costs: What errors cost, such as `{"false_negative": 5}`. Decisions are tuned for it.
            adjust: Whether to calibrate, tune the threshold and give prediction intervals.
            feature_importance: Whether to measure which features matter.
            fit_timeout: The seconds that one fit may take.
            curves: Which curves to draw, with extra fits.

        Raises:
            InvalidInput: The study cannot run as given. The message names the field.
            Conflict: The name is taken by a study with other settings.
        """
        if not isinstance(spec, StudySpec | Mapping | None):
            raise InvalidInput("Give a study as keywords, as in create_study(name=..., space=...).")
        body = json.loads(to_json(spec or {})) | unknown
        body |= given(name=name, description=description, direction=direction, space=space)
        body |= given(tags=tags, editors=editors)
        body |= given(sampler=sampler, pruner=pruner, budget=budget, seed=seed)
        body |= given(folds=folds, outer_folds=outer_folds, confirm=confirm)
        body |= given(objectives=objectives, constraints=constraints, inferred=inferred)
        body |= given(start_from=start_from, past_values=past_values)
        body |= given(data=data, models=models, cv=cv, outer_cv=outer_cv, select=select)
        body |= given(costs=costs, adjust=adjust, feature_importance=feature_importance)
        body |= given(metric=metric, metrics=metrics, fit_timeout=fit_timeout, curves=curves)
        if not any(body.get(key) for key in ("space", "data", "objectives", "direction")):
            body["direction"] = "minimize"
        return self._study(self._transport.send(StudyInfo, "POST", "/studies", body, slow=True))

    def submit_search(self, file: IO[bytes]) -> Study:
        """Create a study from a search that SearchCV has packed."""
        return self._study(self._transport.upload(StudyInfo, "/searches", {}, file))

    def get_study(self, name: str) -> Study:
        """Get the study of this name. Raises NotFound if there is none."""
        return self._study(self._transport.get(StudyInfo, f"/studies/{_segment('study', name)}"))

    def _study(self, info: StudyInfo) -> Study:
        return Study(self._transport, self._leases, info)

    def list_studies(
        self,
        *,
        state: StudyState | Sequence[StudyState] = (),
        kind: StudyKind | None = None,
        owner: str | None = None,
        tag: str | Sequence[str] = (),
        search: str | None = None,
        order_by: str = "-created_at",
    ) -> list[StudySummary]:
        """List the studies that match every filter given.

        Args:
            state: One state or several, such as `running`.
            kind: `ask_tell` or `cross_validated`.
            owner: The name of their owner, who is at first whoever created them.
            tag: One tag or several, all of which they have.
            search: Text to find in the name or description.
            order_by: `created_at`, `name`, `state`, `owner`, `progress` or `best_value`.
                A leading `-` reverses the order.
        """
        query = {"state": state, "kind": kind, "owner": owner, "tag": tag, "search": search}
        query["order_by"] = order_by
        return self._transport.listed(StudyPage, "/studies", query, lambda page: page.studies)

    def upload_dataset(
        self, table: "PathLike | DataFrame", read: ReadOptions | Mapping[str, Any] | None = None
    ) -> Dataset:
        """Upload a table, which is kept until it is deleted. A study names it by its `id`.

        Args:
            table: The path of a CSV, TSV, Parquet or xlsx file, or a pandas DataFrame.
            read: Options for reading the file (docs/tables.md), such as `{"missing": ["-999"]}`.

        Returns:
            The table's `id`, rows and columns, and `notes` on how it was read.
        """
        return self._upload(table, read, {})

    @contextmanager
    def temporary_dataset(
        self, table: "PathLike | DataFrame", read: ReadOptions | Mapping[str, Any] | None = None
    ) -> Iterator[Dataset]:
        """Upload a table for a `with` block, after which it stays only if a study uses it.

        A table that was stored before stays too. If this process is killed in the block, the
        server deletes the table a day later.
        """
        dataset = self._upload(table, read, {"temporary": True})
        try:
            yield dataset
        finally:
            self._transport.delete_once(f"/datasets/{dataset.id}?if_temporary=true")

    def _upload(
        self,
        table: "PathLike | DataFrame",
        read: ReadOptions | Mapping[str, Any] | None,
        options: Mapping[str, object],
    ) -> Dataset:
        with table_file(table) as (file, filename):
            if file.seek(0, os.SEEK_END) > limits.UPLOAD_BYTES:
                raise TooLarge(
                    f"A table may have {limits.UPLOAD_BYTES // 2**20:,} MiB. Save it as Parquet, "
                    "or send a sample of its rows."
                )
            query = json.loads(to_json(read or {})) | {"filename": os.fsencode(filename)}
            return self._transport.upload(Dataset, "/datasets", query | options, file)

    def list_datasets(self) -> list[StoredDataset]:
        """All stored tables, the newest first, each with its size and the number of its studies."""
        return self._transport.listed(DatasetPage, "/datasets", {}, lambda page: page.datasets)

    def delete_dataset(self, dataset_id: str) -> None:
        """Delete a table that you uploaded. Raises Conflict if a study uses it."""
        self._transport.delete(f"/datasets/{_segment('dataset', dataset_id)}")

    def identity(self) -> Identity:
        """The name and role of this client's token."""
        return self._transport.get(Identity, "/me")

    def list_workers(self) -> list[WorkerStatus]:
        """The worker processes that were seen in the last hour."""
        return self._transport.listed(WorkerPage, "/workers", {}, lambda page: page.workers)

    def create_token(
        self, name: str, role: Role, *, study: str | None = None, expires_in: float | None = None
    ) -> IssuedToken:
        """Create a token, whose secret is given only this once. Only an admin can.

        Args:
            name: Whose token it is. Their studies are owned by this name.
            role: `viewer`, `member`, `worker` or `admin`.
            study: Limit the token to this study. It ends when the study is deleted.
            expires_in: The seconds after which it stops working. By default, it never does.
        """
        body = {"name": name, "role": role, "study": study, "expires_in": expires_in}
        return self._transport.send(IssuedToken, "POST", "/tokens", body)

    def list_tokens(self) -> list[TokenInfo]:
        """List all tokens, without their secrets. Only an admin can."""
        return self._transport.listed(TokenPage, "/tokens", {}, lambda page: page.tokens)

    def revoke_token(self, name: str) -> None:
        """Revoke the token of this name, with immediate effect. Only an admin can."""
        self._transport.delete(f"/tokens/{_segment('token', name)}")


def _credential(address: Address, given: str | None) -> str:
    settings = Settings()
    token = (given or "").strip() or settings.token
    if not token and not address.is_local:  # the stored one is the admin token of this machine
        raise Unauthorized(f"Set TENFOLD_TOKEN to a token from the admin of {address}.")
    token = token or settings.credential()
    if not (token.isascii() and token.isprintable()):
        raise Unauthorized("The token has characters that no token has. Copy it again.")
    return token


def _segment(kind: str, name: str) -> str:
    """A name for use in a path, where anything else could lead to another route."""
    if not re.fullmatch(USER_PATTERN if kind == "token" else NAME_PATTERN, name):
        raise NotFound(
            f"There is no {kind} named {name[:130]!r}: names have letters, digits, . _ -"
        )
    return name
