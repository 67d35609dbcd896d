"""Tokens that expire, and tokens that are limited to one study."""

import time
from types import SimpleNamespace

import httpx

from tenfold import Client
from tenfold.errors import Unauthorized
from tenfold_service import sessions, tokens
from tenfold_service.api import cookies
from tenfold_service.queries import history
from tests.service.test_access import operations
from tests.support.api import UNIT_SPACE
from tests.support.studies import regression_table


def status_in_session(api, secret, path):
    with httpx.Client(cookies={cookies.SESSION: secret}, trust_env=False) as browser:
        return browser.get(api.url + path).status_code


def test_a_token_and_its_sessions_end_when_it_expires(api, holder, monkeypatch):
    guest = holder("viewer", expires_in=3600)
    session = sessions.sign_in(api.service, guest.token)
    assert guest.ok("GET", "/me")["expires_at"] and status_in_session(api, session, "/") == 200
    api.refused(409, "POST", "/tokens", {"name": guest.name, "role": "viewer"})

    monkeypatch.setattr(tokens, "time", SimpleNamespace(time=lambda: time.time() + 3601))
    assert "expired on" in guest.refused(401, "GET", "/studies")
    assert status_in_session(api, session, "/") == 401
    api.ok("POST", "/tokens", {"name": guest.name, "role": "admin"})
    assert status_in_session(api, session, "/") == guest.get("/me").status_code == 401


def test_requests_that_are_identified_together_each_get_their_own_answer(api, holder):
    viewer, worker = holder("viewer"), holder("worker")
    digests = [tokens.hash_secret(t) for t in (viewer.token, "unknown", worker.token, viewer.token)]
    first, refusal, *others = tokens.identify_each(api.service.database, digests)
    assert [each.name for each in (first, *others)] == [viewer.name, worker.name, viewer.name]
    assert isinstance(refusal, Unauthorized)


def test_a_token_for_one_study_is_refused_on_every_other_route(api, holder):
    own, other = api.create(), api.create()
    checked = 0
    for role in ("viewer", "worker", "member"):
        node = holder(role, study=own)
        api.ok("PATCH", f"/studies/{other}", {"owner": node.name})
        for name in (other, own):
            for method, path, url, operation in operations(api, name):
                is_own = name == own and path.startswith("/v1/studies/{name}")
                if is_own:
                    is_barred = (method, path) == (
                        "DELETE",
                        "/v1/studies/{name}",
                    ) or "/files/" in path
                else:
                    is_barred = operation["x-roles"] and path != "/v1/me"
                if is_barred:
                    assert other not in node.refused(403, method, url), (role, method, path)
                    checked += 1
        assert own in node.refused(403, "GET", f"/studies/{other}x")
        session = sessions.sign_in(api.service, node.token)
        pages = (f"/studies/{own}", f"/studies/{other}", "/workers", "/compare", "/new")
        assert [status_in_session(api, session, page) for page in pages] == [200] + [403] * 4
    assert checked > 150


def test_a_token_for_one_study_does_what_its_role_allows_there(api, holder):
    name = api.create(budget={"trials": 3})
    with Client(api.url, holder("worker", study=name).token) as client:
        client.get_study(name).optimize(lambda trial: trial.params["x"], progress=False)
    assert api.study(name)["counts"]["complete"] == 3
    holder("viewer", study=name).refused(403, "POST", f"/studies/{name}/suggest")
    member = holder("member", study=name)
    api.ok("PATCH", f"/studies/{name}", {"owner": member.name})
    assert member.ok("PATCH", f"/studies/{name}", {"budget": {"trials": 4}})["state"] == "running"
    member.refused(403, "PATCH", f"/studies/{name}", {"editors": ["eve"]})


def test_a_token_ends_with_its_study_even_in_the_middle_of_a_request(api, holder, monkeypatch):
    def replace():
        api.ok("DELETE", "/studies/reused")
        api.create(name="reused", description="another's")

    api.ok("POST", "/studies", {"name": "reused", "space": UNIT_SPACE})
    node = holder("worker", study="reused")
    session, identify = sessions.sign_in(api.service, node.token), tokens.identify
    with monkeypatch.context() as patch:
        patch.setattr(tokens, "identify", lambda *given: (identify(*given), replace())[0])
        node.refused(409, "POST", "/studies/reused/suggest")
    node.refused(401, "GET", "/studies/reused")
    assert status_in_session(api, session, "/studies/reused") == 401
    assert api.trials("reused") == []

    reader = holder("viewer", study="reused")
    monkeypatch.setattr(history, "state_of", lambda *_: replace())
    reader.refused(401, "GET", "/studies/reused?wait=1")


def test_a_token_that_could_not_work_is_refused(api):
    def refusal(status, role, **fields):
        return api.refused(status, "POST", "/tokens", {"name": "no", "role": role} | fields)

    table = api.create(data={"dataset": api.upload(regression_table()), "target": "y"})
    assert "cross-validated" in refusal(409, "worker", study=table)
    assert "role" in refusal(422, "admin", study=table)
    assert "no study" in refusal(404, "viewer", study="absent")
    assert "expires_in" in refusal(422, "viewer", expires_in=0)
