"""The webhook, posted to a receiver on a loopback port."""

import base64
import json
import queue
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tenfold_service.integrations import Webhook
from tenfold_service.queueing import webhook
from tenfold_service.storage import events, schema
from tests.support.api import served
from tests.support.cluster import ROOT
from tests.support.commands import tenfold

SECRET = "whsec_" + base64.b64encode(b"a key of thirty-two bytes, here.").decode()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.posts.put((self.path, self.headers, body))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.statuses = queue.Queue(), []
        server.url = f"http://127.0.0.1:{server.server_port}/private-path"
        server.hook = Webhook.parse(server.url, SECRET, 3600)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def send(api, receiver):
    """Posts what is due as four servers at once would, and gives the events that arrived."""
    with api.service.database.write() as connection:
        events.subscribe(connection)

    def drain(_):
        sender = webhook.WebhookSender(api.service.database, receiver.hook)
        while sender.send_due():
            pass

    def arrived():
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(drain, range(4)))
        return [json.loads(receiver.posts.get()[2]) for _ in range(receiver.posts.qsize())]

    return arrived


def is_genuine(*arguments):
    """The check that the manual gives."""
    code = re.search(
        r"```python\n(import base64.*?)```", (ROOT / "docs/teams.md").read_text(), re.S
    )
    exec(code[1], names := {})
    return names["is_genuine"](*arguments)


def test_an_event_is_signed_and_retried_across_a_restart(receiver, monkeypatch, caplog):
    monkeypatch.setattr(webhook, "_POLL_SECONDS", 0.02)
    receiver.statuses = [307]
    with served() as api:
        api.ok("POST", f"/studies/{api.create()}/cancel")  # before there was a webhook
    with served(webhook=receiver.hook) as api:
        api.suggest(name := api.create(budget={"trials": 1}, tags=["t"]))
        api.report(name, {"trial": 0, "value": 0.5})
        first = receiver.posts.get(timeout=60)
    with served(webhook=receiver.hook):
        path, headers, body = receiver.posts.get(timeout=60)
    assert (path, headers["webhook-id"], body) == (first[0], first[1]["webhook-id"], first[2])
    assert is_genuine(SECRET, headers, body) and not is_genuine(SECRET, headers, body + b" ")
    event = json.loads(body)
    assert (event["type"], event["text"]) == ("study.ended", f"The study {name} is complete.")
    assert (event["data"]["best_value"], event["data"]["tags"]) == (0.5, ["t"])
    none = {"queued": 0, "running": 0, "pruned": 0, "failed": 0}
    assert event["data"]["counts"] == none | {"complete": 1}
    assert receiver.posts.empty() and "private-path" not in caplog.text


def test_each_ending_is_sent_once_among_servers_even_if_the_study_is_deleted(api, send):
    names = [api.create() for _ in range(5)]
    for name in names:
        for control in ("pause", "cancel", "cancel"):
            api.ok("POST", f"/studies/{name}/{control}")
        api.ok("DELETE", f"/studies/{name}")
    assert sorted(event["data"]["name"] for event in send()) == sorted(names)

    api.suggest(name := api.create(budget={"failures": 1}))
    api.report(name, {"trial": 0, "error": "a private message"})
    api.ok("PATCH", f"/studies/{name}", {"tags": ["seen"]})
    (event,) = send()
    assert event["data"]["state"] == "failed" and "private" not in str(event)


def test_a_stall_is_sent_once_and_again_only_after_work_has_gone_on(api, send):
    def stalled_after(seconds):
        with api.service.database.write() as connection:
            events.record_stalls(connection, time.time() - 1000 + seconds, 100)
        return [(event["type"], event["data"]["name"]) for event in send()]

    api.suggest(name := api.create())
    api.ok("POST", f"/studies/{api.create()}/pause")
    assert stalled_after(0) == stalled_after(90) == []
    assert stalled_after(110) == [("study.stalled", name)]
    assert stalled_after(300) == []
    api.report(name, {"trial": 0, "step": 1, "value": 1})
    assert stalled_after(310) == stalled_after(400) == []
    assert stalled_after(420) == [("study.stalled", name)]


def test_an_event_is_given_up_after_a_day(api, send, receiver, caplog):
    receiver.statuses = [500]
    api.ok("POST", f"/studies/{api.create()}/cancel")
    with api.service.database.write() as connection:
        connection.execute(schema.events.update().values(created_at=time.time() - 90_000))
    assert len(send()) == 1
    with api.service.database.read() as connection:
        assert connection.execute(schema.events.select()).all() == []


def test_a_server_does_not_start_with_a_webhook_that_cannot_work(receiver):
    for url, secret, cause in [
        (receiver.url, "", "TENFOLD_WEBHOOK_SECRET"),
        (receiver.url, "short", "16 bytes"),
        (receiver.url.replace("http://", ""), SECRET, "https://HOST/PATH"),
        (receiver.url.replace("//", "//ann:private@"), SECRET, "no user or password"),
    ]:
        options = "--port", 0, "--webhook-url", url, "--webhook-secret", secret
        error = tenfold("serve", *options, code=1).err
        assert cause in error and "private" not in error
