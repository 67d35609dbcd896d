import json
import random
import socket
import ssl
import subprocess
import sys
from functools import partial

import pytest

from tenfold import Client, TenfoldError
from tenfold.client import transport
from tenfold.client.retries import RetryPolicy
from tenfold.errors import Forbidden, InvalidInput, Unauthorized, Unavailable
from tenfold.settings import Settings
from tests.support.api import TOKEN, UNIT_SPACE
from tests.support.proxy import go_between


@pytest.fixture
def proxy(api):
    with go_between(api.url) as proxy:
        yield proxy


@pytest.fixture
def no_proxy_settings(monkeypatch):
    for name in "http_proxy", "https_proxy", "all_proxy", "no_proxy":
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


def test_importing_loads_nothing_heavy():
    script = """
import sys, tenfold
assert not [name for name in sys.modules if name.startswith(("pydantic", "urllib3", "tenfold."))]
tenfold.Client
heavy = "numpy pandas sklearn scipy fastapi sqlalchemy tenfold_service tenfold_ml tenfold_app"
assert not sys.modules.keys() & heavy.split()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_write_whose_reply_is_lost_is_done_once(proxy, tmp_path):
    (table := tmp_path / "table.csv").write_text("a,b\n1,2\n3,4\n")
    random.seed(0)
    with Client(f"{proxy.url}/behind/a/prefix/v1/", TOKEN) as client:
        before = len(client.list_studies())
        proxy.faults = ["lose", 502, None] * 6 + ["cut", None] + ["lose", None]
        study = client.create_study(space=UNIT_SPACE, sampler="random")
        trial = study.ask()
        trial.report(2, step=1)
        trial.tell(1)
        study.add_result({"x": 0}, 3)
        assert client.upload_dataset(table).rows == 2
        study.export(tmp_path / "trials.csv")
        study.delete()
        assert not proxy.faults
        assert len(client.list_studies()) == before
    rows = (tmp_path / "trials.csv").read_text().splitlines()
    assert [row.split(",")[:3] for row in rows[1:]] == [
        ["0", "complete", "1.0"],
        ["1", "complete", "3.0"],
    ]
    assert all(path.startswith("/behind/a/prefix/v1/") for path, _ in proxy.seen)
    assert random.random() == random.Random(0).random()


def test_patience_runs_out_and_the_value_can_be_told_again(proxy):
    with Client(proxy.url, TOKEN, patience=0.1) as client:
        trial = client.create_study(space=UNIT_SPACE, sampler="random").ask()
        proxy.faults = [503] * 1000
        with pytest.raises(Unavailable, match="503"):
            trial.tell(1)
        proxy.faults = []
        assert trial.tell(1).state == "complete"
    with pytest.raises(TenfoldError, match="closed"):
        client.list_studies()


def test_a_wrong_port_is_not_given_the_patience_of_a_known_server(monkeypatch):
    monkeypatch.setattr(transport, "RetryPolicy", partial(RetryPolicy, first_contact_seconds=0.1))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(Unavailable, match=f"{url}: Connection refused.*tenfold serve"):
            Client(url, TOKEN, patience=float("inf")).list_studies()


@pytest.mark.parametrize(("status", "clue"), [(200, "Identity"), (404, "404"), (308, "/moved")])
def test_another_kind_of_server_is_named_as_such_and_not_followed(proxy, status, clue):
    proxy.faults = [status]
    with pytest.raises(TenfoldError, match=f"did not answer as a Tenfold server.*{clue}"):
        Client(proxy.url, TOKEN).create_study(space=UNIT_SPACE)
    assert len(proxy.seen) == 1


def test_a_newer_server_may_add_keys_even_to_the_spec(proxy):
    def newer(reply):
        study = json.loads(reply)
        spec = study["spec"]
        for part in study, spec, spec["budget"], spec["sampler"], *spec["space"].values():
            part["novelty"] = 1
        return json.dumps(study).encode()

    with Client(proxy.url, TOKEN) as client:
        study = client.create_study(space=UNIT_SPACE, budget={"trials": 3})
        spec = study.info().spec
        proxy.faults = [newer]
        assert study.info().spec == spec and not proxy.faults
        with pytest.raises(InvalidInput, match="unknown key 'novelty'"):
            client.create_study(space=UNIT_SPACE, budget={"novelty": 1})


def test_a_private_certificate_needs_the_variable_that_the_error_names(
    proxy, tmp_path, monkeypatch
):
    monkeypatch.setattr(transport, "RetryPolicy", partial(RetryPolicy, first_contact_seconds=0.1))
    self_sign = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem "
        "-addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(self_sign.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
    url = proxy.url.replace("http", "https")
    refusal = pytest.raises(Unavailable, match=r"self.signed certificate.*set SSL_CERT_FILE")
    with Client(url, TOKEN) as client, refusal:
        client.identity()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    with Client(url, TOKEN) as client:
        assert client.identity().role == "admin"


def test_a_page_of_the_dashboard_is_not_the_servers_url(api):
    with pytest.raises(TenfoldError, match="Check the URL"):
        Client(f"{api.url}/no/such", TOKEN).list_studies()


@pytest.mark.parametrize(
    "url",
    [
        "localhost:8000",
        "ftp://localhost",
        "http://",
        "http://[::1",
        "http://me:pw@localhost",
        "postgresql://localhost/db?password=pw",
    ],
)
def test_a_malformed_url_is_refused(url):
    with pytest.raises(InvalidInput, match="url: ") as raised:
        Client(url, TOKEN)
    assert "pw" not in str(raised.value)


def test_defaults_come_from_the_environment_and_the_home_folder(api, monkeypatch):
    monkeypatch.setenv("TENFOLD_URL", api.url)
    with pytest.raises(Unauthorized, match="TENFOLD_TOKEN"):
        Client()
    Settings().token_file.write_text(f"{TOKEN}\n")
    assert Client().list_tokens() == []
    with pytest.raises(Unauthorized, match="TENFOLD_TOKEN"):
        Client("http://tenfold.invalid")  # it must not get this machine's admin token
    monkeypatch.setenv("TENFOLD_TOKEN", "wrong")
    with pytest.raises(Unauthorized, match="unknown or revoked"):
        Client().list_tokens()
    with pytest.raises(Unauthorized, match="Copy it again"):
        Client(token="two\nlines")


def test_a_role_is_enforced_and_a_token_revoked(api, client):
    viewer = Client(api.url, client.create_token("reader", "viewer").token)
    assert "tf_" not in repr(viewer)
    with pytest.raises(Forbidden):
        viewer.create_study(space=UNIT_SPACE)
    client.revoke_token("reader")
    with pytest.raises(Unauthorized):
        viewer.list_studies()


@pytest.mark.usefixtures("no_proxy_settings")
def test_the_environments_proxy_is_for_other_machines_only(api, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//me:p%40ss@"))
    for host in "127.0.0.1", "localhost":
        Client(api.url.replace("127.0.0.1", host), TOKEN).list_studies()
    assert proxy.seen == []

    remote = Client("http://tenfold.invalid:8000", TOKEN)
    remote.list_studies()
    path, headers = proxy.seen[0]
    assert (path, headers["Host"]) == ("http://tenfold.invalid:8000/v1/me", "tenfold.invalid:8000")
    assert headers["Proxy-Authorization"] == "Basic bWU6cEBzcw=="
    monkeypatch.setenv("no_proxy", ".invalid")
    assert remote._transport.address.proxy() is None
