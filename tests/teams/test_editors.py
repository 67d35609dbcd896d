"""Editors, tags and a change of owner."""

import json

import pytest

from tests.support.api import TOKEN, UNIT_SPACE
from tests.support.commands import tenfold


def test_an_editor_runs_and_changes_a_study_but_cannot_delete_or_share_it(holder):
    ann, bob, viewer = holder("member"), holder("member"), holder("viewer")
    name = ann.create(editors=[bob.name, viewer.name], budget={"trials": 2})
    path = f"/studies/{name}"
    bob.suggest(name)
    assert bob.report(name, {"trial": 0, "value": 1}) == ["complete"]
    bob.ok("POST", f"{path}/trials", {"trials": [{"params": {"x": 0.5}}]})
    unchanged = {"editors": [bob.name, viewer.name], "owner": ann.name}
    changed = bob.ok("PATCH", path, {"budget": {"trials": 5}, "tags": ["a"]} | unchanged)
    assert (changed["spec"]["budget"]["trials"], changed["tags"]) == (5, ["a"])
    assert bob.ok("POST", f"{path}/pause")["state"] == "paused"

    assert ann.name in bob.refused(403, "DELETE", path)
    for change in ({"owner": bob.name}, {"editors": [bob.name]}):
        bob.refused(403, "PATCH", path, change | {"tags": ["b"]})
        bob.refused(403, "PATCH", path, change | {"budget": {"trials": 9}})
    viewer.refused(403, "POST", f"{path}/resume")
    kept = ann.study(name)
    assert (kept["spec"]["budget"]["trials"], kept["tags"], kept["owner"]) == (5, ["a"], ann.name)

    ann.ok("PATCH", path, {"editors": []})
    bob.refused(403, "POST", f"{path}/suggest")


def test_a_new_owner_takes_every_right_and_the_study_does_not_reopen(api, holder):
    ann, bob = holder("member"), holder("member")
    name = ann.create()
    ann.ok("POST", f"/studies/{name}/cancel")
    given = ann.ok("PATCH", f"/studies/{name}", {"owner": bob.name, "tags": ["old"]})
    assert (given["owner"], given["state"]) == (bob.name, "cancelled")
    assert [s["name"] for s in api.ok("GET", f"/studies?owner={bob.name}")["studies"]] == [name]
    ann.refused(403, "PATCH", f"/studies/{name}", {"tags": []})
    bob.ok("DELETE", f"/studies/{name}")


def test_studies_are_found_by_all_of_their_tags_exactly(api):
    def found(*tags):
        return {s["name"] for s in api.ok("GET", "/studies", params={"tag": tags})["studies"]}

    odd = "größe: 100% \"x\" 'y' <b>"
    first, second = api.create(tags=["nlp", odd, "nlp"]), api.create(tags=["nlp"])
    assert api.study(first)["tags"] == ["nlp", odd]
    assert (found("nlp"), found("nlp", odd)) == ({first, second}, {first})
    assert found("NLP") == found("nl") == found("%") == set()
    api.ok("PATCH", f"/studies/{first}", {"tags": ["speech"]})
    api.ok("PATCH", f"/studies/{first}", {"budget": {"trials": 3}})
    assert (found("nlp"), found("speech")) == ({second}, {first})
    assert api.study(first)["spec"]["tags"] == ["speech"]


@pytest.mark.parametrize(
    "change",
    [
        {"tags": [""]},
        {"tags": ["a,b"]},
        {"tags": ["a\0"]},
        {"tags": [str(n) for n in range(101)]},
        {"editors": "bob"},
        {"owner": "two words"},
    ],
)
def test_a_bad_name_is_refused_with_its_field(api, change):
    assert next(iter(change)) in api.refused(422, "PATCH", f"/studies/{api.create()}", change)


def test_creating_a_study_again_does_not_depend_on_how_it_has_been_shared_since(api):
    spec = {"name": "again", "space": UNIT_SPACE, "editors": ["bob"]}
    api.ok("POST", "/studies", spec)
    api.ok("PATCH", "/studies/again", {"editors": ["cy"], "tags": ["t"], "budget": {"trials": 4}})
    for same in (spec, spec | {"budget": {"trials": 4}}, spec | {"editors": []}):
        assert api.ok("POST", "/studies", same)["editors"] == ["cy"]
    assert "tenfold share" in api.refused(409, "POST", "/studies", spec | {"editors": ["eve"]})


def test_the_commands_and_a_study_file_share_a_study(api, monkeypatch, tmp_path):
    monkeypatch.setenv("TENFOLD_URL", api.url)
    monkeypatch.setenv("TENFOLD_TOKEN", TOKEN)

    def run(**fields):
        (file := tmp_path / "study.json").write_text(json.dumps({"space": UNIT_SPACE} | fields))
        return api.study(json.loads(tenfold("run", file, "--json").out)["study"])

    name = run(tags=["filed"], editors=["bob"])["name"]
    shown = tenfold("share", name, "cy@example.com", "--remove", "bob", "--give-to", "dee").out
    assert shown == f"{name} belongs to dee. Editors: cy@example.com\n"
    assert "Did you mean" in tenfold("tag", name, "--remove", "filex", code=1).err
    assert tenfold("tag", name, "more").out == f"Tags of {name}: filed, more\n"
    assert [row.split()[0] for row in tenfold("list", "--tag", "more").out.splitlines()][1:] == [
        name
    ]
    again = run(tags=["new"])
    assert (again["name"], again["tags"], again["editors"]) == (name, ["new"], ["cy@example.com"])

    tenfold("token", "create", "a@b.c", "--role", "worker", "--study", name, "--expires-in", "2h")
    assert name in tenfold("token", "list").out
    tenfold("token", "revoke", "a@b.c")
    tenfold("token", "create", "late", "--role", "viewer", "--expires-in", "2", code=2)
