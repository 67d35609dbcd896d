"""Sessions, links and the guards of pages, over plain HTTP."""

import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest
from sqlalchemy import select

from tenfold_app.hosting import LOOPBACK, hosting, listen
from tenfold_service import sessions
from tenfold_service.dashboard.assets import plotly_script
from tenfold_service.dashboard.signing_in import sign_in_link
from tenfold_service.storage import schema
from tests.support.api import TOKEN, UNIT_SPACE, served
from tests.support.cluster import Program
from tests.support.servers import wait_for

COOKIE = "tenfold_session"
PAGES = ["/", "/studies/secret", "/studies/secret/trials/0", "/compare", "/workers", "/new"]


class Visitor(httpx.Client):
    """Keeps cookies, as a browser does."""

    def __init__(self, url):
        super().__init__(
            base_url=url, headers={"Accept": "text/html"}, timeout=120, trust_env=False
        )

    def proof(self, path="/"):
        return re.search(r'name="csrf" value="(\w+)"', self.get(path).text)[1]

    def sign_in(self, token=TOKEN, headers=None, **form):
        form = {"token": token, "csrf": self.proof("/sign-in")} | form
        return self.post("/sign-in", data=form, headers=headers)

    @property
    def name(self):
        return self.get("/v1/me").json().get("name")


@pytest.fixture
def visitor(api):
    with Visitor(api.url) as client:
        yield client


@pytest.fixture(scope="module")
def secret_study(api):
    api.create(name="secret", description="the merger")
    api.suggest("secret")


def name_behind(url, secret):
    headers = {"Cookie": f"{COOKIE}={secret}"}
    return (
        httpx.get(f"{url}/v1/me", headers=headers, timeout=120, trust_env=False).json().get("name")
    )


def skip_ahead(monkeypatch, seconds):
    monkeypatch.setattr(sessions, "time", SimpleNamespace(time=lambda: time.time() + seconds))


def test_the_cookie_is_hidden_from_scripts_and_is_not_the_token(api, visitor):
    cookie = visitor.sign_in().headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
    assert "Secure" not in cookie and TOKEN not in cookie
    assert visitor.name == "admin"
    with api.service.database.read() as connection:
        stored = str(connection.execute(select(schema.sessions)).all())
    assert visitor.cookies[COOKIE] not in stored
    assert sessions.tokens.hash_secret(TOKEN) not in stored


def test_the_cookie_is_secure_behind_tls(visitor):
    reply = visitor.sign_in(headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in reply.headers["set-cookie"].split("; ")


@pytest.mark.parametrize("token", ["wrong", "", "é\0<b>"])
def test_a_wrong_token_gets_the_form_again(visitor, token):
    reply = visitor.sign_in(token)
    assert reply.status_code == 401 and "unknown or revoked" in reply.text
    assert visitor.name is None


def test_a_session_holds_on_every_server_until_its_token_goes(database_url):
    with served(database_url) as one, served(database_url) as other, Visitor(one.url) as ada:
        ada.sign_in(one.ok("POST", "/tokens", {"name": "ada", "role": "viewer"})["token"])
        assert name_behind(other.url, ada.cookies[COOKIE]) == "ada"
        other.ok("DELETE", "/tokens/ada")
        assert ada.name is None
        other.ok("POST", "/tokens", {"name": "ada", "role": "admin"})
        assert ada.name is None

        link = sign_in_link(one.service, other.url)
        with ThreadPoolExecutor(4) as pool:
            replies = pool.map(lambda _: httpx.get(link, timeout=120, trust_env=False), range(4))
            assert sorted(reply.status_code for reply in replies) == [303, 401, 401, 401]


def test_a_new_admin_token_ends_the_old_ones_sessions_and_links():
    with served() as before:
        secret, code = sessions.sign_in(before.service, TOKEN), sessions.new_link(before.service)
        assert name_behind(before.url, secret) == "admin"
    with hosting(listen(LOOPBACK, 0), "new", None, database=None) as after, Visitor(after.url) as v:
        assert name_behind(after.url, secret) is None
        assert v.get(f"/sign-in?code={code}").status_code == 401


def test_sessions_and_links_expire(api, visitor, monkeypatch):
    link = sign_in_link(api.service, api.url)
    skip_ahead(monkeypatch, sessions.LINK_SECONDS)
    assert "has expired" in visitor.get(link).text
    visitor.sign_in()
    assert visitor.name == "admin"
    skip_ahead(monkeypatch, sessions.LINK_SECONDS + sessions.SESSION_SECONDS)
    assert visitor.name is None


def test_a_link_is_no_session_and_a_session_no_link_or_token(api, visitor):
    assert name_behind(api.url, sessions.new_link(api.service)) is None
    secret = sessions.sign_in(api.service, TOKEN)
    assert visitor.get(f"/sign-in?code={secret}").status_code == 401
    assert visitor.get("/v1/me", headers={"Authorization": f"Bearer {secret}"}).status_code == 401


def test_serve_prints_a_link_that_works_once(tmp_path):
    command = [sys.executable, "-m", "tenfold_app", "serve", "--port", "0", "--workers", "0"]
    environment = {"TENFOLD_HOME": str(tmp_path / "home"), "TENFOLD_TOKEN": TOKEN}
    server = Program(command, tmp_path / "log", environment)
    try:
        found = wait_for(lambda: re.search(r"(http\S+)/sign-in\S+(?=\n)", server.output), "a link")
        assert f"Tenfold is serving at {found[1]}." in server.output
        with Visitor(found[1]) as first, Visitor(found[1]) as second:
            assert first.get(found[0]).headers["location"] == "/"
            assert second.get(found[0]).status_code == 401
            assert (first.name, second.name) == ("admin", None)
            assert first.get(found[0]).headers["location"] == "/"
        assert TOKEN not in server.output
    finally:
        server.destroy()


def test_signing_out_ends_the_session_on_the_server(api, visitor):
    visitor.sign_in()
    secret = visitor.cookies[COOKIE]
    assert visitor.post("/sign-out").status_code == 403
    assert name_behind(api.url, secret) == "admin"
    assert visitor.post("/sign-out", data={"csrf": visitor.proof()}).status_code == 303
    assert COOKIE not in visitor.cookies
    assert name_behind(api.url, secret) is None


ELSEWHERE = [
    {"Sec-Fetch-Site": "same-site"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Origin": "http://127.0.0.1:1"},
    {"Origin": "null"},
]


def test_a_stale_tab_can_sign_out_and_another_site_cannot(api, visitor):
    visitor.sign_in()
    stale = {"csrf": visitor.proof()}
    visitor.sign_in()
    secret = visitor.cookies[COOKIE]
    for headers in ELSEWHERE:
        assert visitor.post("/sign-out", data=stale, headers=headers).status_code == 403
    assert name_behind(api.url, secret) == "admin"
    assert visitor.post("/sign-out", data=stale, headers={"Origin": api.url}).status_code == 303
    assert name_behind(api.url, secret) is None


def test_a_write_by_cookie_needs_our_origin_and_this_sessions_proof(api, visitor):
    visitor.sign_in()
    earlier = visitor.proof()
    visitor.sign_in()
    proof, spec = {"X-CSRF-Token": visitor.proof()}, {"name": "forged", "space": UNIT_SPACE}
    forgeries = [{}, {"X-CSRF-Token": earlier}, *(proof | origin for origin in ELSEWHERE)]
    for headers in forgeries:
        assert visitor.post("/v1/studies", json=spec, headers=headers).status_code == 403, headers
    api.refused(404, "GET", "/studies/forged")
    assert visitor.post("/v1/studies", json=spec, headers=proof | {"Origin": api.url}).is_success
    assert visitor.delete("/v1/studies/forged").status_code == 403


def test_the_sign_in_form_cannot_be_forged(api, visitor):
    assert visitor.post("/sign-in", data={"token": TOKEN}).status_code == 403
    assert visitor.sign_in(csrf="é").status_code == 403
    for headers in ELSEWHERE:
        assert visitor.sign_in(headers=headers).status_code == 403
    assert visitor.sign_in(padding="x" * 20_000).status_code == 413
    assert visitor.name is None


@pytest.mark.parametrize(
    "to", ["//other.example", "https://other.example", "/\\other.example", "/\t/other.example", ""]
)
def test_signing_in_leads_to_no_other_site(visitor, to):
    assert visitor.sign_in(to=to).headers["location"] == "/"


def test_signing_in_leads_back_to_the_page_asked_for(visitor):
    asked = "/studies/a.b/trials/3?search=2"
    form = visitor.get(asked, follow_redirects=True)
    to = re.search(r'name="to" value="(.*?)"', form.text)[1]
    assert visitor.sign_in(to=to).headers["location"] == asked


@pytest.mark.usefixtures("secret_study")
@pytest.mark.parametrize("path", PAGES)
def test_a_page_needs_credentials_and_takes_the_bearer_header(visitor, path):
    anonymous = visitor.get(path, follow_redirects=True)
    assert anonymous.url.path == "/sign-in" and "merger" not in anonymous.text
    assert visitor.get(path, headers={"Accept": "*/*"}).status_code == 401
    assert visitor.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
    shown = visitor.get(path, headers={"Authorization": f"Bearer {TOKEN}"})
    assert shown.status_code == 200
    policy = dict(
        part.split(" ", 1) for part in shown.headers["content-security-policy"].split("; ")
    )
    assert (policy["default-src"], policy["script-src"]) == ("'none'", "'self'")
    assert shown.headers["cache-control"] == "no-store"


@pytest.mark.usefixtures("secret_study")
def test_what_is_unknown_is_a_404_page(visitor):
    assert visitor.get("/studies/secrt").status_code == 303  # and so suggests no name
    visitor.sign_in()
    for path, message in [
        ("/studies/secrt", "Did you mean &#39;secret&#39;?"),
        ("/studies/<b>", "&lt;b&gt;"),
        ("/studies/secret/trials/9", "has no trial 9"),
        ("/studies/secret/trials/nine", "no such page"),
        ("/nowhere", "no such page"),
        ("/static/%2e%2e/pages.py", "no such page"),
    ]:
        reply = visitor.get(path)
        assert (reply.status_code, reply.headers["content-type"][:9]) == (404, "text/html"), path
        assert message in reply.text and "Sign out" in reply.text, path
    assert visitor.get("/v1/nowhere").headers["content-type"] == "application/problem+json"


def test_plotly_comes_out_of_its_wheel(visitor):
    assert b"plotly.js v" in plotly_script().read_bytes()[:100]
    reply = visitor.get("/static/plotly.min.js")
    assert reply.content == plotly_script().read_bytes()
    again = visitor.get("/static/plotly.min.js", headers={"If-None-Match": reply.headers["etag"]})
    assert again.status_code == 304
