"""The console's guard over HTTP, and its page in Chromium."""

import json
import os
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.generated import evaluation
from benchmarks.live import browser, console
from robotd.client import Client
from robotd.console.guard import new_token
from robotd.recording.reader import read_result
from tests.conftest import eventually

JSON = {"Content-Type": "application/json"}
PHONE, LAPTOP = {"width": 360, "height": 640}, {"width": 1280, "height": 720}
YELLOW_PIXELS = """canvas => canvas.getContext("2d").getImageData(0, 0, 640, 480).data
  .filter((red, at, all) => at % 4 == 0 && red == 255 && all[at + 1] == 216).length"""
expect.set_options(timeout=120_000)  # only ends a test that hangs


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    evaluation(folder / "sessions/ab", {"v6": "110", "v4": "010"}, frames=40)
    with console(folder) as address:
        yield folder, address


@pytest.fixture
def page(served):
    with ExitStack() as stack:
        page, trouble = stack.enter_context(browser()).new_page(viewport=LAPTOP), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda r: r.url.startswith(served[1]) or trouble.append(r.url))
        page.goto(served[1])
        yield page
        assert not trouble


def ask(address, path="/", body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", urlsplit(address).port)) as connection:
        connection.request("POST" if body else "GET", path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode(errors="replace"), reply.headers


def test_it_listens_on_loopback_alone(served):
    port = urlsplit(served[1]).port
    listening = [c.laddr for c in psutil.net_connections() if c.status == "LISTEN"]
    assert [each.ip for each in listening if each.port == port] == ["127.0.0.1"]
    assert [bool(new_token(host)) for host in ("::1", "0.0.0.0", "192.168.1.9")] == [
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/", None, {"Host": "localhost:9"}, 200),
        ("/", None, {"Host": "elsewhere.invalid"}, 403),
        ("/api/sessions", None, {"Host": "127.0.0.1.invalid"}, 403),
        ("/api/sessions", None, {"Sec-Fetch-Site": "cross-site"}, 403),
        ("/api/order", '{"op": "resume"}', JSON | {"Origin": "http://localhost:9"}, 403),
        ("/api/order", '{"op": "resume"}', JSON | {"Origin": "null"}, 403),
        ("/api/order", '{"op": "resume"}', {"Content-Type": "text/plain"}, 415),
        ("/api/order", "[" * 10_000, JSON, 400),
        ("/api/order", " " * 20_000, JSON, 413),
        ("/api/start", '{"policies": ["--twin"], "runs": 1}', JSON, 400),
        ("/api/sessions/..%2Fsessions%2Fab", None, {}, 400),
        ("/api/sessions/ab/99", None, {}, 400),
    ],
)
def test_only_its_own_page_gets_an_answer(served, path, body, headers, status):
    assert ask(served[1], path, body, **headers)[0] == status


@pytest.mark.skipif(os.getuid() != 0, reason="only root can be someone else")
def test_another_user_of_the_machine_is_refused(served):
    os.seteuid(65534)
    try:
        status, text, _ = ask(served[1], "/api/sessions")
    finally:
        os.seteuid(0)
    assert (status, "another user's" in text) == (403, True)


def test_stop_calls_off_a_session_that_is_still_starting(served, page):
    page.get_by_label("practice").check()
    page.get_by_label("Name").fill("never")
    with page.expect_response("**/api/start"):
        page.locator("#begin").click()
    page.locator("#stop").click()
    eventually(lambda: '"busy":false' in ask(served[1], "/api/live")[1])
    assert not (served[0] / "sessions/never").exists()


def test_beyond_loopback_everything_needs_the_token(served):
    with console(served[0], "--host=0.0.0.0") as address:
        for path in ("/", "/static/main.js", "/api/sessions", "/?token=wrong", "/?token=%C3%A9"):
            assert ask(address, path)[0] == 401
        cookie = ask(address, f"/?{urlsplit(address).query}")[2]["Set-Cookie"].partition(";")[0]
        assert json.loads(ask(address, "/api/sessions", Cookie=cookie)[1])[0]["session"] == "ab"
        assert ask(address, Cookie=cookie, Host="elsewhere.invalid")[0] == 403


def test_a_past_run_plays_and_can_be_marked(served, page):
    page.get_by_role("link", name="Runs").click()
    page.locator("#run-list button").nth(1).click()
    expect(page.locator("#playing")).to_contain_text("Run 2, v4: stall")
    expect(page.locator("#past-view figure")).to_have_count(2)
    page.locator("#play").click()
    expect(page.locator("#past-view .who")).to_have_text("Expert")
    page.locator("#note").fill("<b>it was up</b>")
    page.locator("#run-marks").get_by_text("success").click()
    expect(page.locator("#playing")).to_contain_text("judged stall · <b>it was up</b>")
    assert read_result(served[0] / "sessions/ab/run-002.mcap").outcome == "success"
    assert "Unaided success" in ask(served[1], page.locator("#page").get_attribute("href"))[1]


def test_a_session_is_started_watched_tuned_and_stopped(served, page):
    client = Client(served[0])
    expect(page.locator("#live-view .who")).to_have_text("No daemon")
    page.get_by_label("practice").check()
    page.get_by_label("Name").fill("ab")
    page.locator("#begin").click()
    expect(page.locator("#said")).to_contain_text("already holds runs")
    page.get_by_label("Name").fill("new")
    page.locator("#begin").click()
    expect(page.locator("#session-count")).to_contain_text("of 20 runs")
    expect(page.locator("#live-view .stall")).to_be_visible()
    expect(page.locator("#temperatures")).to_contain_text("°C")

    page.set_viewport_size(PHONE)
    page.locator('[name="grip.squeeze"]').fill("6.5")
    expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.locator("#stop").click()
    expect(page.locator("#banner")).to_contain_text("Stopped by the operator")
    assert client.status().phase == "stopped"
    eventually(lambda: client.status().settings.grip.squeeze == 6.5)
    eventually(lambda: page.get_by_label("Camera top").evaluate(YELLOW_PIXELS), "the aim is drawn")
    page.locator("#save").click()
    expect(page.locator("#save")).to_be_disabled()
    assert "squeeze = 6.5" in (served[0] / "skills/rescue.toml").read_text()

    page.locator("#resume").click()
    expect(page.locator("#resume")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(page.locator("#resume")).to_be_visible()
    page.locator("#cancel").click()
    expect(page.locator("#live-view .who")).to_have_text("No daemon")
