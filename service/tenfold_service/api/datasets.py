"""Routes for tables."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from tenfold.datasets import Dataset, DatasetPage, ReadOptions
from tenfold.errors import InvalidInput
from tenfold.wire import Label
from tenfold_service.api.access import MEMBER, READ, require_owner
from tenfold_service.api.answers import BINARY, FILE_REPLY
from tenfold_service.api.bodies import FILE_BODY, save_body
from tenfold_service.api.routing import caller_of, new_router, reply, service_of
from tenfold_service.studies import datasets
from tenfold_service.studies.pages import PageQuery

router = new_router("Datasets")


class Upload(ReadOptions):
    """The file's name, and how to read it."""

    filename: Label = "table.csv"


@router.post("/datasets", response_model=Dataset, status_code=201, openapi_extra=MEMBER | FILE_BODY)
async def upload_dataset(request: Request, query: Annotated[Upload, Query()]) -> Response:
    """Upload a CSV, TSV, Parquet or xlsx file as the body. The same table gets the same id."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidInput(
            "Send the file itself as the body (curl --data-binary @FILE), not a form."
        )
    service, owner = service_of(request), caller_of(request).name
    with service.files.draft() as upload:
        await save_body(request, upload)
        dataset = await run_in_threadpool(
            datasets.add_dataset, service, upload, query.filename, query, owner
        )
    return reply(dataset, 201)


@router.get("/datasets", response_model=DatasetPage, openapi_extra=READ)
def list_datasets(request: Request, query: Annotated[PageQuery, Query()]) -> Response:
    """List datasets, the newest first."""
    return reply(datasets.list_datasets(service_of(request), query))


@router.get("/datasets/{id}", response_model=Dataset, openapi_extra=READ)
def get_dataset(request: Request, id: str) -> Response:
    """Show a dataset's columns."""
    return reply(datasets.get_dataset(service_of(request), id)[0])


@router.get(
    "/datasets/{id}/table", response_class=FileResponse, responses=FILE_REPLY, openapi_extra=MEMBER
)
def download_dataset(request: Request, id: str) -> Response:
    """The table as it was read, in Parquet."""
    dataset, _ = datasets.get_dataset(service_of(request), id)
    path = service_of(request).files.path(dataset.id)
    return FileResponse(path, media_type=BINARY, filename=f"{dataset.id[:12]}.parquet")


@router.delete("/datasets/{id}", status_code=204, openapi_extra=MEMBER)
def delete_dataset(request: Request, id: str) -> None:
    """Delete a dataset that you uploaded and that no study uses."""
    dataset, owner = datasets.get_dataset(service_of(request), id)
    require_owner(caller_of(request), owner, "This dataset")
    datasets.delete_dataset(service_of(request), dataset.id)
