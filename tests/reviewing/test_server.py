"""The review page's server, by plain requests."""

import asyncio
import csv
import mimetypes
import re
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pytest
import requests

import ncdbench
from ncdbench.reviewing.application import ASSETS, LARGEST_REQUEST
from ncdbench.reviewing.listings import KEPT, Listings
from ncdbench.reviewing.messages import Spot


def post(served, path, **body):
    return requests.post(f"{served.address}api/{path}", json=body)


def screen(served, spot=None, **place):
    return post(served, "screen", place=place, spot=spot or {}).json()


def test_only_the_page_itself_is_answered(served):
    root = served.address.rsplit("/", 2)[0]
    refused = [
        requests.get(f"{root}/api/filters"),
        requests.get(f"{root}/wrong/"),
        requests.get(served.address, headers={"Host": "example.test"}),
        requests.post(f"{served.address}api/do/junk", json={"photos": [0]}, headers={"Origin": "http://example.test"}),
    ]
    assert [response.status_code for response in refused] == [403] * 4
    assert "changes each time" in refused[1].text and screen(served)["overview"]["junk"] == 0
    assert requests.get(f"{served.address}picture/thumbnail/0").headers["content-type"] == "image/jpeg"
    for path in ("picture/photo/-1", "picture/photo/61", "picture/huge/0", "api/photo/61", "..%2Fserver.py"):
        assert requests.get(served.address + path).status_code == 404


def test_assets_have_their_types_whatever_the_system_says(served, monkeypatch):
    mimetypes.init()
    right = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}
    for suffix in right:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    for path in ASSETS.iterdir():
        answer = requests.get(served.address + path.name)
        assert answer.headers["content-type"].startswith(right[path.suffix])
        assert not re.search(r"innerHTML|insertAdjacentHTML|https?://(?!www\.w3\.org)", answer.text)


def test_a_request_past_the_limit_is_refused_with_or_without_a_stated_length(served):
    assert post(served, "do/move", photos=[0], name="a" * LARGEST_REQUEST).status_code == 413
    chunks = (b" " * 2**20 for _ in range(LARGEST_REQUEST // 2**20 + 1))
    assert requests.post(f"{served.address}api/do/undo", data=chunks).status_code == 413


def test_bad_input_is_refused_and_changes_nothing(served):
    before = screen(served)
    for name in ("a\0b", "a\x1bb", "a\x7f", "a\x9bb", "\ud800", "a" * 201):
        assert post(served, "do/move", photos=[0], name=name).status_code == 409
        assert post(served, "do/name", group=before["group"], name=name).status_code == 409
    for photos in ([61], [-1], [2**70], ["a"], ["\ud800"]):
        assert post(served, "do/junk", photos=photos).status_code in (409, 422)
    for place in ({"order": "x"}, {"show": "x"}, {"where": {"x": "y"}}, {"where": {"taken": ["soon", None]}}):
        assert post(served, "screen", place=place).status_code == 409
    for folder in ("", "a\0b"):
        assert post(served, "export", to=folder).status_code in (409, 422)
    assert screen(served)["overview"] == before["overview"]


def test_only_the_part_asked_for_is_sent_and_a_listing_stays_as_it_was(served):
    listing = screen(served, {"start": 2, "count": 3}, view="all", order="image")["listing"]
    assert listing["total"] == 61
    assert [photo["image"] for photo in listing["photos"]] == ["b002.png", "b003.png", "b004.png"]
    post(served, "do/junk", photos=[photo["photo"] for photo in listing["photos"]])
    again = requests.get(f"{served.address}api/listing/{listing['number']}/photos?start=2&count=1").json()
    assert [(photo["image"], photo["name"]) for photo in again] == [("b002.png", "junk")]


def test_the_cursor_stays_on_its_photo_or_goes_to_the_next_that_is_left():
    listings = Listings()

    def add(photos, **spot):
        return listings.add(np.array(photos, int), np.array(photos, int), Spot(**spot))

    number = add([5, 3, 8, 1]).number
    for now, place in (([1, 3, 5, 8], 3), ([5, 3, 1], 2), ([3, 5], 0), ([7], 0), ([], 0)):
        assert add(now, listing=number, cursor=2).cursor == place
    assert add([1, 7, 3, 5], listing=number, steady=True).photos.tolist() == [5, 7, 3, 1]
    for _ in range(KEPT):
        add([])
    assert listings.get(number) is None


def test_a_cluster_that_is_gone_leads_to_what_it_became(served):
    first, second, _ = (group["name"] for group in screen(served)["overview"]["groups"])
    post(served, "do/merge", group=first, name=second)
    shown = screen(served, group=first)
    assert shown["group"] == second and first in shown["gone"] and second in shown["gone"]


def test_an_export_is_refused_if_the_tab_has_not_shown_it(served, tmp_path):
    seen = screen(served)["overview"]["version"]
    post(served, "do/junk", photos=[0], tab="other")
    assert "has changed" in post(served, "export", to=str(tmp_path / "out"), seen=seen).json()["error"]
    assert not (tmp_path / "out").exists()
    seen = screen(served)["overview"]["version"]
    assert post(served, "export", to=str(tmp_path / "out"), kind="copies", seen=seen).json()["photos"] == 60
    assert len(list(tmp_path.glob("out/*/*.png"))) == 60


def test_in_a_running_event_loop_it_returns_at_once_and_serves_until_stopped(run):
    async def cell(**options):
        return ncdbench.review(run, browser=False, **options)

    served = asyncio.run(cell())
    assert post(served, "do/move", photos=[0], name="=1+1").ok
    with pytest.raises(ncdbench.UserError, match="cannot be used"):
        asyncio.run(cell(port=urlsplit(served.address).port))
    served.stop()
    with pytest.raises(requests.ConnectionError):
        requests.get(served.address)
    with served.collection.labels_path.open(encoding="utf-8-sig") as file:
        assert [row["label"] for row in csv.DictReader(file)] == ["'=1+1"]


def test_a_decision_survives_a_kill_of_the_command(run):
    command = [sys.executable, "-m", "ncdbench", "review", run, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            assert requests.post(f"{address}api/do/move", json={"photos": [0, 1], "name": "kept"}).ok
        finally:
            server.kill()
    assert (ncdbench.collection(run).table()["name"] == "kept").sum() == 2
