"""Postgres and Redis as a provider runs them: two nodes, and an address that leads to one."""

import contextlib
import socket
import socketserver
import threading
from typing import Self

from tests.support.servers import Postgres, Redis, free_port, wait_for


class Address(socketserver.ThreadingTCPServer):
    """A port that leads to `target`. As with a name in DNS, a change moves no open connection."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target: int) -> None:
        self.port, self.target = free_port(), target
        super().__init__(("127.0.0.1", self.port), _Forwarder)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Forwarder(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        target = "127.0.0.1", self.server.target
        with contextlib.suppress(OSError), socket.create_connection(target) as node:
            replies = threading.Thread(target=_pass_on, args=[node, self.request], daemon=True)
            replies.start()
            _pass_on(self.request, node)
            replies.join()


def _pass_on(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65_536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class PostgresPair(contextlib.ExitStack):
    """A primary and a streaming standby. If `synchronous`, a commit waits for the standby."""

    def __init__(self, *, synchronous: bool) -> None:
        super().__init__()
        self._synchronous = synchronous

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self.primary, self.standby = (stack.enter_context(Postgres()) for _ in range(2))
            self.address = stack.enter_context(Address(self.primary.port))
            self.standby.follow(self.primary)
            if self._synchronous:
                for node in (self.primary, self.standby):
                    node.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
                    node.execute("SELECT pg_reload_conf()")
            self.push(stack.pop_all())
        return self

    def create_database(self) -> str:
        """The URL of a new database, by way of the address."""
        url = self.primary.create_database()
        return url.replace(f":{self.primary.port}/", f":{self.address.port}/")

    def wait_for_standby(self) -> None:
        """Returns once the standby has all that is committed by now."""
        position = self.primary.execute("SELECT pg_current_wal_flush_lsn()")
        replayed = f"SELECT pg_last_wal_replay_lsn() >= '{position}'"
        wait_for(lambda: self.standby.execute(replayed), "the standby to catch up")

    def promote(self) -> None:
        """Crash the primary, and bring it back as the other's standby. The address stays on it."""
        self.primary.crash()
        self.standby.execute("SELECT pg_promote()")
        self.primary, self.standby = self.standby, self.primary
        self.standby.follow(self.primary)

    def move_address(self) -> None:
        self.address.target = self.primary.port


class RedisPair(contextlib.ExitStack):
    """A primary and its replica."""

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            options = "--repl-diskless-sync-delay", "0", "--dbfilename", "replica.rdb"
            self.primary, self.replica = (stack.enter_context(Redis(*options)) for _ in range(2))
            self.address = stack.enter_context(Address(self.primary.port))
            self._set_roles()
            self.push(stack.pop_all())
        self.url = f"redis://127.0.0.1:{self.address.port}/0"
        return self

    def promote(self) -> None:
        """Swap the roles. The old primary keeps its connections, and the address stays on it."""
        self.primary, self.replica = self.replica, self.primary
        self._set_roles()

    def move_address(self) -> None:
        self.address.target = self.primary.port

    def _set_roles(self) -> None:
        with self.primary.connect() as primary, self.replica.connect() as replica:
            primary.replicaof("NO", "ONE")
            replica.replicaof("127.0.0.1", self.primary.port)
            wait_for(lambda: replica.info()["master_link_status"] == "up", "the replica to sync")
