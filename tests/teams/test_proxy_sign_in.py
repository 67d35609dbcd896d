"""Sign-in by a proxy's header. The proxy is a client that connects from 127.0.0.2."""

import httpx
import pytest

from tenfold_service.integrations import TrustedProxy
from tests.support.api import TOKEN, UNIT_SPACE, served
from tests.support.commands import tenfold

ANN = {"X-Email": "ann@example.com"}


@pytest.fixture(scope="module")
def behind_proxy(tmp_path_factory):
    database = f"sqlite:///{tmp_path_factory.mktemp('db') / 'tenfold.db'}"
    with served(
        database, proxy=TrustedProxy.parse("X-Email", "::1, 127.0.0.2/31", "member")
    ) as api:
        yield api


def send(api, source, headers, method="GET", path="/v1/me", **options):
    with httpx.Client(transport=httpx.HTTPTransport(local_address=source)) as client:
        return client.request(method, api.url + path, headers=headers, **options)


def test_the_header_counts_only_from_the_proxys_own_address(behind_proxy):
    me = send(behind_proxy, "127.0.0.2", ANN | {"X-Forwarded-For": "127.0.0.9"}).json()
    assert me == {"name": "ann@example.com", "role": "member"}
    assert "ann@example.com" in send(behind_proxy, "127.0.0.3", ANN, path="/").text
    for source in ("127.0.0.1", "127.0.0.4"):
        assert send(behind_proxy, source, ANN | {"X-Forwarded-For": "127.0.0.2"}).status_code == 401
    assert send(behind_proxy, "127.0.0.2", {"X-Email": ""}).status_code == 401


def test_it_is_off_by_default():
    with served() as api:
        names = ("X-Email", "X-Forwarded-User", "X-Forwarded-Email", "Remote-User")
        assert send(api, "127.0.0.1", dict.fromkeys(names, "ann")).status_code == 401


def test_a_token_takes_precedence_and_a_stale_cookie_does_not(behind_proxy):
    def name(**headers):
        return send(behind_proxy, "127.0.0.2", ANN | headers).json().get("name")

    assert name(Authorization=f"Bearer {TOKEN}") == "admin"
    assert name(Authorization="Bearer wrong") is None
    assert name(Cookie="tenfold_session=old") == "ann@example.com"


@pytest.mark.parametrize("names", [["admin"], ["ann", "bob"], ["ann, bob"]])
def test_a_name_that_is_reserved_or_ambiguous_is_refused(behind_proxy, names):
    assert send(behind_proxy, "127.0.0.2", [("X-Email", n) for n in names]).status_code == 403


def test_its_users_own_their_studies_and_other_sites_cannot_write_for_them(behind_proxy):
    def create(**headers):
        body = {"space": UNIT_SPACE}
        return send(behind_proxy, "127.0.0.2", ANN | headers, "POST", "/v1/studies", json=body)

    assert create(Origin=behind_proxy.url).json()["owner"] == "ann@example.com"
    assert create(Origin="https://other.example").status_code == 403
    assert create(**{"Sec-Fetch-Site": "same-site"}).status_code == 403


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--proxy-header", "X-Email"], "needs both"),
        (["--proxy-header", "X-Email", "--proxy-from", "proxy"], "IP addresses"),
        (["--proxy-header", "X-Email", "--proxy-from", "0.0.0.0/0"], "every address"),
        (["--proxy-header", "X-Email:", "--proxy-from", "127.0.0.2"], "name of a header"),
    ],
)
def test_a_server_does_not_start_with_settings_that_are_unsafe(options, cause):
    assert cause in tenfold("serve", "--port", 0, *options, code=1).err
