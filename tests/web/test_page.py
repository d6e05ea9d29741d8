"""The page in a real Chromium, against a real service."""

import json

import pytest
from playwright.sync_api import expect

from sdpcore.files import examples
from tests.support import MATERN
from tests.views.results import AWKWARD

SMALL = {
    "kind": "truncation",
    "sites": {"grid": [8]},
    "process": {"alpha": 1, "kernel": MATERN | {"variance": 0.01}},
    "levels": [3, 5],
    "thresholds": [0.005],
    "samples": 4000,
    "seed": 1,
}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def write(page, request):
    press(page, "Edit as JSON")
    page.get_by_label("Request as JSON").fill(json.dumps(request))
    press(page, "Edit as a form")


def shown_job(page, service, state="succeeded"):
    expect(page.locator("#job-state")).to_have_text(state)
    return service.http.get(f"/v1/jobs/{page.url.partition('#')[2]}").json()


def test_from_the_token_to_a_figure_by_keyboard_alone(page, service):
    page.goto("/")
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_text("does not know this token")).to_be_visible()
    page.keyboard.press("Control+A")
    page.keyboard.type(f"{service.token}\n")
    expect(page.get_by_label("Start from")).to_be_focused()
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.locator("[name='process.alpha']:focus").count():
            break
    page.keyboard.type("2\n")
    assert shown_job(page, service)["request"]["process"]["alpha"] == 2
    expect(page.locator("#job-title")).to_be_focused()
    expect(page.locator("#figure")).to_be_visible()
    expect(page.locator("#workers tbody tr")).to_have_count(1)
    page.reload()
    expect(page.locator("#figure")).to_be_visible()
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_the_form_sends_each_example_as_it_is(desk):
    desk.route("**/v1/jobs", lambda route: route.fulfill(status=503, json={"detail": "held back"}))
    for name, example in examples().items():
        desk.get_by_label("Start from").select_option(name)
        with desk.expect_request("**/v1/jobs") as sent:
            press(desk, "Submit")
        assert sent.value.post_data_json == example
        expect(desk.get_by_text("held back")).to_be_visible()


def test_errors_stand_at_their_fields_until_they_are_put_right(desk, service):
    write(desk, SMALL)
    alpha, levels = desk.get_by_label("alpha"), desk.get_by_label("levels")
    alpha.fill("-1")
    levels.fill("2, x")
    press(desk, "Submit")
    expect(alpha).to_be_focused()
    expect(desk.locator("[data-path='process.alpha'] .error")).to_contain_text("greater than 0")
    expect(desk.locator("[data-path='levels'] .error")).to_contain_text("'x'")
    alpha.fill(".5")
    levels.fill("2, 4")
    desk.get_by_label("Add a field to the request").select_option("norm")
    press(desk, "Add")
    desk.get_by_label("norm").select_option("l2")
    press(desk, "Submit")
    request = shown_job(desk, service)["request"]
    assert (request["process"]["alpha"], request["levels"], request["norm"]) == (0.5, [2, 4], "l2")
    expect(desk.locator("[aria-invalid]")).to_have_count(0)


def test_verdicts_downloads_refining_and_deleting(desk, service):
    write(desk, SMALL)
    press(desk, "Submit")
    job = shown_job(desk, service)
    expect(desk.locator("tr", has_text="theorem_3_as_printed").last).to_contain_text("violated")
    for button, file in {"CSV": "estimates.csv", "SVG": "plot.svg"}.items():
        with desk.expect_download() as download:
            press(desk, button)
        assert download.value.path().read_bytes() == service.http.get(f"/v1/jobs/{job['id']}/{file}").content
    press(desk, "Halve the error")
    expect(desk.locator("#job-facts")).to_contain_text("16,000 samples")
    finer = shown_job(desk, service)
    desk.once("dialog", lambda dialog: dialog.accept())
    press(desk, "Delete")
    expect(desk.locator("#job")).to_be_hidden()
    assert service.http.get(f"/v1/jobs/{finer['id']}").status_code == 404


def test_a_running_job_shows_its_interval_and_can_be_cancelled(desk, service):
    write(desk, SMALL | {"samples": 10**10})
    press(desk, "Submit")
    expect(desk.locator("#narrowing polygon")).to_be_visible()
    expect(desk.locator("#queue")).to_contain_text("1 running")
    press(desk, "Cancel")
    assert shown_job(desk, service, "cancelled")["result"]["estimates"]
    expect(desk.locator("#figure")).to_be_visible()


def test_csv_files_stand_in_for_fields_and_their_text_stays_text(desk, service):
    def choose(field, text):
        file = {"name": f"{field}.csv", "mimeType": "text/csv", "buffer": text.encode("utf-8-sig")}
        desk.get_by_label(f"{field} file").set_input_files(file)

    process = {"kernel": {"family": "exponential"}}
    label = " ".join(AWKWARD)
    write(desk, {"kind": "posterior", "process": process, "samples": 200, "seed": 1, "label": label})
    desk.get_by_text("Use your own CSV files").click()
    choose("sites", "site;x;y\n" + "".join(f"{name};{n},5;{n % 2}\n" for n, name in enumerate(AWKWARD)))
    choose("observations", ",".join(AWKWARD) + "\n1,2,3\n2,oops,5\n")
    press(desk, "Submit")
    expect(desk.locator("#file-observations-error")).to_contain_text("line 3: 'oops'")
    choose("observations", ",".join(reversed(AWKWARD)) + "\n1,2,3\n2,NA,5\n")
    press(desk, "Submit")
    assert shown_job(desk, service)["request"]["observations"] == [[3, 2, 1], [5, None, 2]]
    expect(desk.locator("#job-title")).to_have_text(f"posterior: {label}")
    expect(desk.get_by_role("link", name=label)).to_be_visible()
    for name in AWKWARD:
        expect(desk.get_by_role("cell", name=name, exact=True).first).to_be_visible()
    expect(desk.locator("b")).to_have_count(0)


def test_reading_tables_needs_a_token_and_opens_no_path(service, tmp_path):
    (tmp_path / "sites.csv").write_text("x\n1\n")
    body = {"request": {"sites": str(tmp_path / "sites.csv")}, "tables": {}}
    assert service.http_for("wrong").post("/tables", json=body).status_code == 401
    assert service.http.post("/tables", json=body).json() == body["request"]
    assert service.http.post("/tables", json={"tables": 1}).status_code == 422


def test_nothing_overflows_a_narrow_screen(desk, service):
    desk.set_viewport_size({"width": 360, "height": 740})
    write(desk, SMALL | {"label": "long" * 60})
    press(desk, "Submit")
    expect(desk.locator("#figure")).to_be_visible()
    assert desk.evaluate("document.documentElement.scrollWidth") <= 360
    desk.goto("/docs")
    expect(desk.locator("#Kernel")).to_be_visible()
    assert desk.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_reference_lists_every_call_without_a_token(page, service):
    page.goto("/docs")
    schema = service.http.get("/openapi.json").json()
    calls = [f"{method.upper()} {path}" for path, methods in schema["paths"].items() for method in methods]
    expect(page.get_by_role("region", name="Calls").get_by_role("link")).to_have_text(calls)
    expect(page.locator("#Kernel")).to_contain_text("squared_exponential")


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_pages_allow_only_their_own_scripts(service, path):
    policy = service.http.get(path).headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy
