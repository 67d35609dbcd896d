"""Agents on the workers page."""

from playwright.sync_api import expect

from tests.support.api import TOKEN


def test_an_agent_is_listed_with_its_runs_until_it_leaves(api, tab):
    name, other = api.create(), api.create()
    run = {"trial": 3, "fold": 1, "outer": 0, "gpu": "2"}
    heartbeat = {"host": "<b>node</b>", "slots": 2, "lease_seconds": 60, "running": [run]}
    assert api.post(f"/studies/{name}/agents/a-1", json=heartbeat).status_code == 204
    # Whoever may only run another study can neither overwrite nor remove it.
    api.post(f"/studies/{other}/agents/a-1", json=heartbeat | {"host": "forged"})
    api.delete(f"/studies/{other}/agents/a-1")

    page = tab.sign_in(TOKEN, "/workers")
    row = page.get_by_role("row").filter(has_text="a-1")
    expect(row).to_contain_text("Busy")
    expect(row).to_contain_text("<b>node</b>")
    link = row.get_by_role("link", name="Trial 3, outer fold 0, fold 1, GPU 2")
    expect(link).to_have_attribute("href", f"/studies/{name}/trials/3?search=1")

    api.post(f"/studies/{name}/agents/a-1", json=heartbeat | {"error": "No such mount"})
    expect(row).to_contain_text("Stopped")
    expect(row).to_contain_text("No such mount")
    api.delete(f"/studies/{name}/agents/a-1")
    expect(page.get_by_text("No agent is running")).to_be_visible()
