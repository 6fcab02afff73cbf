"""The review page, as `ncdbench review` serves it, in Chromium and by plain requests."""

import asyncio
import csv
import mimetypes
import subprocess
import sys
from contextlib import contextmanager

import pytest
import requests

import ncdbench

HOSTILE = '<img src=x onerror="document.title=1">'


@pytest.fixture
def run(flat, brief, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return ncdbench.discover(flat, **brief)["run"]


@contextmanager
def serving(run):
    command = [sys.executable, "-m", "ncdbench", "review", run, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.kill()


def saved(flat):
    with (flat / "ncdbench-labels.csv").open(encoding="utf-8-sig") as file:
        return [(row["image"][0], row["label"], row["checked"]) for row in csv.DictReader(file) if row["label"]]


def test_a_session_by_keyboard(run, flat, brief, browser):
    expect = pytest.importorskip("playwright.sync_api").expect
    page, other, errors = browser.new_page(), browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))

    def press(*keys, answer=None, then):
        for key in keys:
            page.keyboard.press(key)
        if answer:
            page.locator("#answer").fill(answer)
            page.keyboard.press("Enter")
        expect(page.locator("body")).to_contain_text(then)

    with serving(run) as address:
        page.goto(address)
        other.goto(address)
        expect(page.locator(".tile")).to_have_count(12)
        press("Enter", then=".png · novel-")
        press("Escape", "n", answer=HOSTILE, then="12 named and 0 checked")
        expect(page.locator("#title")).to_have_text(HOSTILE)
        press("ArrowRight", "ArrowRight", "a", then="12 named and 3 checked")
        press("End", "x", then="1 photo marked as junk")
        assert sum(label == "junk" for _, label, _ in saved(flat)) == 1
        press("z", then="Undone")
        press("Home", "Shift+ArrowRight", "m", answer="two", then="2 photos labelled two")
        press("z", then="Undone")
        press("k", "s", then="The other part is novel-003")
        expect(page.locator("#groups .row")).to_have_count(4)
        expect(page.locator("#beside-name")).to_have_text(HOSTILE)
        press("4", then="Clusters that may be one")
        press("g", then="merged into")
        press("2", then="One label here")
        press("u", then="keep their name")
        expect(page.locator("#groups .row")).to_have_count(3)
        expect(other.locator("#counter")).to_contain_text("12 named and 3 checked")
    assert not errors
    named = [(colour, checked) for colour, label, checked in saved(flat) if label == HOSTILE]
    assert len({colour for colour, _ in named}) == 1 and sum(checked == "yes" for _, checked in named) == 3
    result = ncdbench.discover(flat, **brief)
    assert HOSTILE in result["names"] and len(result["names"]) == 3


def test_only_the_page_itself_is_answered_and_a_spreadsheets_edit_is_kept(run, flat):
    with serving(run) as address:
        root = address.rsplit("/", 2)[0]
        assert requests.get(f"{address}picture/thumbnail/0").headers["content-type"] == "image/jpeg"
        refused = [
            requests.get(f"{root}/api/overview"),
            requests.get(f"{root}/wrong/api/overview"),
            requests.get(f"{address}api/overview", headers={"Host": "example.test"}),
            requests.post(f"{address}api/undo", json={}, headers={"Origin": "http://example.test"}),
        ]
        assert [response.status_code for response in refused] == [403] * 4
        assert [requests.get(f"{address}picture/photo/{photo}").status_code for photo in (-1, 36)] == [404, 404]

        (flat / "ncdbench-labels.csv").write_text("image,label,note\nr000.png,red,mine\n")
        photo = next(n for n in range(36) if requests.get(f"{address}api/about/{n}").json()["image"] == "g000.png")
        assert requests.post(f"{address}api/label", json={"photos": [photo], "name": "=1+1"}).ok
    assert saved(flat) == [("r", "red", ""), ("g", "'=1+1", "yes")]
    assert "mine" in (flat / "ncdbench-labels.csv").read_text()


def test_in_an_event_loop_with_a_wrong_registry_and_bad_requests(run, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")

    async def cell():
        return ncdbench.review(run, browser=False)

    served = asyncio.run(cell())
    assert requests.get(f"{served.address}page.js").headers["content-type"].startswith("text/javascript")
    assert requests.post(f"{served.address}api/label", json={"photos": [0], "name": "a\0b"}).status_code == 409
    assert requests.post(f"{served.address}api/label", json={"name": "a" * 2**23}).status_code == 413
    served.stop()
    with pytest.raises(requests.ConnectionError):
        requests.get(served.address)
