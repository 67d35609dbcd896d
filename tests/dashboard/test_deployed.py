"""The main path in both browsers, on Postgres and Redis behind the documented nginx."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tenfold.formatting import score_text
from tenfold_ml.models import load_model
from tests.support.api import Api
from tests.support.cluster import Cluster
from tests.support.firefox import Firefox
from tests.support.nginx import Nginx
from tests.support.servers import NotInstalled, wait_for

pytestmark = pytest.mark.infrastructure


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres_server, redis_server):
    """The proxy's address, and an admin's Api that goes to the server directly."""
    redis_server.flush()
    folder, database = tmp_path_factory.mktemp("site"), postgres_server.create_database()
    with Cluster(folder, database, redis_server.url, lease=None) as cluster:
        server = cluster.start_server()
        try:
            nginx = Nginx(server.port)
        except NotInstalled as missing:
            pytest.skip(str(missing))
        cluster.start_worker()
        with nginx, Api(server.wait_until_up().url, cluster.token) as api:
            yield nginx.url, api
    postgres_server.drop_database(database)


@pytest.fixture
def doses(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.normal(size=90), "age": rng.normal(size=90)})
    table["y"] = np.where(table["dose"] + rng.normal(size=90) > 0, "yes", "no")
    table.to_csv(path := tmp_path / "doses.csv", index=False)
    return path


@pytest.fixture
def firefox(tmp_path):
    try:
        opened = Firefox(downloads=tmp_path)
    except NotInstalled as missing:
        pytest.skip(str(missing))
    with opened:
        yield opened


def test_chromium_goes_from_a_table_to_a_model(site, doses, open_tab):
    (url, api), name = site, "chromium"
    tab = open_tab(url, ignore_https_errors=True)
    token = api.ok("POST", "/tokens", {"name": name, "role": "member"})["token"]
    page = tab.sign_in(token, "/new")
    assert all(cookie["secure"] for cookie in tab.context.cookies())

    page.get_by_label("Upload a file").set_input_files(doses)
    page.get_by_label("Target").select_option("y")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Description").fill(f"Étude in {name}")
    page.get_by_label("Trials").fill("2")
    page.get_by_text("More options").click()
    page.get_by_label("Folds").fill("2")
    page.get_by_label("Estimate by").select_option("none")
    page.get_by_label("Curves").select_option("none")
    page.get_by_role("button", name="Start the study").click()
    with page.expect_download() as caught:
        page.get_by_role("link", name="Download the model").click()
    assert set(load_model(caught.value.path()).predict(pd.read_csv(doses))) == {"yes", "no"}
    estimate = score_text(api.result(name)["estimate"]["value"])
    expect(page.locator(".hero .tile strong").first).to_have_text(estimate)
    expect(tab.chart("History").locator(".point").first).to_be_visible()
    expect(page.locator(".chart:not([data-drawn])")).to_have_count(0)

    page.get_by_role("button", name="Trial", exact=True).click(click_count=2)
    tab.column("Trials", 0).first.get_by_role("link").click()
    expect(page.get_by_role("heading", name="Trial 1")).to_be_visible()
    page.go_back()
    expect(page.locator("th[aria-sort=descending]")).to_have_text("Trial")
    expect(tab.column("Trials", 0).first).to_be_in_viewport()

    page.get_by_role("link", name="Workers").click()
    expect(tab.column("Workers", 1)).to_have_text(["Idle"])
    page.get_by_role("link", name="Studies").click()
    page.get_by_role("searchbox").fill(f"étude {name} ")
    expect(tab.column("Studies", 1)).to_contain_text([name])
    expect(tab.column("Studies", 1)).to_have_count(1)
    page.get_by_role("link", name=name).click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete the study").click()
    expect(page).to_have_url(f"{url}/")
    api.refused(404, "GET", f"/studies/{name}")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    # Requests that were under way as the session ended are rightly refused.
    tab.errors[:] = [error for error in tab.errors if "401" not in error]


def test_firefox_goes_from_a_table_to_a_model(site, doses, firefox, tmp_path):
    url, api = site
    firefox.command("url", url=f"{url}/new")
    firefox.fill("Token", api.ok("POST", "/tokens", {"name": "fox", "role": "member"})["token"])
    firefox.click("//button[.='Sign in']")
    firefox.fill("Upload a file", str(doses))
    firefox.choose("Target", "y")
    firefox.fill("Name", "firefox")
    firefox.fill("Trials", "2")
    firefox.click("//summary[.='More options']")
    firefox.fill("Folds", "2")
    firefox.choose("Estimate by", "none")
    firefox.choose("Curves", "none")
    firefox.click("//button[.='Start the study']")
    firefox.click("//a[.='Download the model']")
    model = tmp_path / "firefox.skops"
    wait_for(lambda: model.exists() and zipfile.is_zipfile(model), "the download")
    assert set(load_model(model).predict(pd.read_csv(doses))) == {"yes", "no"}
    firefox.find(f"//strong[.='{score_text(api.result('firefox')['estimate']['value'])}']")
    firefox.find("//article[.//h3='History']//*[starts-with(@class, 'point ')]")
    firefox.find("//main[not(.//*[@role='figure'][not(@data-drawn)])]")

    first_link = "//*[@aria-label='Trials']//tbody/tr[1]//a"
    for _ in range(2):
        firefox.click("//th/button[.='Trial']")
    firefox.click(first_link)
    firefox.find("//h1[.='Trial 1']")
    firefox.command("back")
    firefox.find("//th[@aria-sort='descending'][.='Trial']")
    link = firefox.find(f"{first_link}[.='#1']")
    in_view = "const {top} = arguments[0].getBoundingClientRect(); return top < innerHeight"
    wait_for(lambda: firefox.command("execute/sync", script=in_view, args=[link]), "the scroll")

    firefox.click("//button[.='Delete']")
    firefox.click("//button[.='Delete the study']")
    firefox.find("//h1[.='Studies']")
    api.refused(404, "GET", "/studies/firefox")
    firefox.click("//button[.='Sign out']")
    firefox.find("//h1[.='Sign in']")
