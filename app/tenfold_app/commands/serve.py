"""`tenfold serve`."""

import signal
import time
from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer

from tenfold_app.commands.options import Allow, DatabaseUrl, MemoryLimit, option
from tenfold_app.commands.worker import parse_memory_limit


class ProxyRole(StrEnum):
    """The values of --proxy-role."""

    VIEWER = "viewer"
    MEMBER = "member"


ProxyHeader = Annotated[
    str | None,
    option("PROXY_HEADER", "The header in which a proxy names its user.", metavar="NAME"),
]
ProxyFrom = Annotated[
    str | None,
    option(
        "PROXY_FROM",
        "Trust that header from these addresses or networks, separated by commas.",
        metavar="ADDRESSES",
    ),
]
ProxyUsers = Annotated[ProxyRole, option("PROXY_ROLE", "The role of the proxy's users.")]
WebhookUrl = Annotated[
    str | None, option("WEBHOOK_URL", "Post here when a study ends or stalls.", metavar="URL")
]
WebhookSecret = Annotated[
    str | None, option("WEBHOOK_SECRET", "Sign those posts with this.", metavar="SECRET")
]
StallSeconds = Annotated[
    int, option("STALL_SECONDS", "A study that reports nothing for this long has stalled.", min=1)
]


def serve(
    host: Annotated[str, option("HOST", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, option("PORT", "0 picks a free port.", min=0, max=65535)] = 8000,
    database: DatabaseUrl = None,
    redis: Annotated[
        str | None, option("REDIS", "Announce jobs on this Redis.", metavar="URL")
    ] = None,
    workers: Annotated[
        int | None,
        option(
            "WORKERS",
            "Worker processes to run beside the server.",
            min=0,
            show_default="one for each core, or none with --redis",
        ),
    ] = None,
    allow: Allow = None,
    memory_limit: MemoryLimit = None,
    lease_seconds: Annotated[
        float,
        option(
            "LEASE_SECONDS",
            "A job whose worker is silent for this long is handed out again.",
            min=3,
            max=86_400,
        ),
    ] = 15.0,
    proxy_header: ProxyHeader = None,
    proxy_from: ProxyFrom = None,
    proxy_role: ProxyUsers = ProxyRole.VIEWER,
    webhook_url: WebhookUrl = None,
    webhook_secret: WebhookSecret = None,
    stall_seconds: StallSeconds = 3600,
) -> None:
    """Serve the API and the dashboard, until stopped."""
    from tenfold.settings import Settings
    from tenfold_app.hosting import LocalWorkers, allow_many_connections, hosting, listen
    from tenfold_app.logs import configure_logging
    from tenfold_service.integrations import TrustedProxy, Webhook
    from tenfold_worker.settings import available_cores

    proxy = TrustedProxy.parse(proxy_header, proxy_from, proxy_role.value)
    webhook = Webhook.parse(webhook_url, webhook_secret, stall_seconds)
    configure_logging()
    allow_many_connections()
    settings = Settings()
    if workers is None:
        workers = 0 if redis else available_cores()
    local = LocalWorkers(workers, tuple(allow or ()), parse_memory_limit(memory_limit))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        hosting(
            listen(host, port),
            settings.admin_token(),
            local,
            database=database,
            redis=redis,
            lease_seconds=lease_seconds,
            proxy=proxy,
            webhook=webhook,
        ) as server,
    ):
        from tenfold_service.dashboard.signing_in import sign_in_link
        from tenfold_service.sessions import LINK_SECONDS

        link = sign_in_link(server.service, server.url)
        token = "TENFOLD_TOKEN" if settings.token else settings.token_file
        typer.echo(f"Tenfold is serving at {server.url}. Its admin token is in {token}.", err=True)
        typer.echo(f"Sign in, once and within {LINK_SECONDS // 60} minutes: {link}", err=True)
        while True:
            server.check()
            time.sleep(0.5)
