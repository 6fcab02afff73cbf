"""Search and suggested names, in Chromium. A photo's name begins with its colour."""

import pytest
from PIL import Image

import ncdbench
from ncdbench.reviewing.server import Review


@pytest.fixture
def page(browser, flat, with_words, tmp_path, monkeypatch, request):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    options = with_words | getattr(request, "param", {})
    served = Review(ncdbench.collection(ncdbench.discover(flat, k=3, out=tmp_path / "runs", **options)["run"]))
    page, errors = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(served.address)
    page.table = lambda: served.collection.table(details=False).set_index("image")
    yield settled(page)
    page.close()
    served.stop()
    assert not errors


def settled(page, *keys):
    for key in (None, *keys):
        if key:
            page.keyboard.press(key)
        page.locator("body[aria-busy=false], dialog.asking").first.wait_for(state="attached")
    return page


def colours(page):
    order = "tiles => tiles.sort((a, b) => a.ariaPosInSet - b.ariaPosInSet).map(tile => tile.title[0]).join('')"
    return settled(page).locator(".tile").evaluate_all(order)


def test_the_results_of_words_are_labelled(page):
    loading = []
    page.route("**/search/prepare", lambda route: loading.append(route))
    settled(page, "w", *"blue").keyboard.press("Enter")
    page.get_by_text("Loading the model").wait_for()
    loading[0].continue_()
    assert colours(page)[:12] == "b" * 12 and "“blue”" in page.inner_text("#subtitle")
    settled(page, *["Shift+ArrowRight"] * 2, "m", *"sea", "Enter")
    checked = page.table().query("source == 'user'")
    assert checked["name"].tolist() == ["sea"] * 3 and set(checked.index.str[0]) == {"b"}
    page.reload()
    assert colours(page)[:12] == "b" * 12 and page.input_value("#find-words") == "blue"
    assert len(colours(settled(page, "1"))) < 36 and page.input_value("#find-words") == ""


def test_one_key_takes_a_suggested_name(page):
    while colours(page)[0] != "g":
        settled(page, "j")
    assert page.locator("#suggested button").first.inner_text().startswith("green")
    assert "green" not in set(page.table()["name"])
    settled(page, "t")
    assert set(page.table().query("name == 'green'").index.str[0]) == {"g"} and page.is_hidden("#suggested")


@pytest.mark.parametrize("page", [{"tower": "none"}], indirect=True)
def test_without_a_tower_pictures_are_found_and_words_say_what_to_do(page, tmp_path):
    own = colours(page)[0]
    assert page.is_hidden("#suggested") and colours(settled(page, "l"))[:12] == own * 12
    Image.new("RGB", (30, 30), (20, 20, 240)).save(picture := tmp_path / "sky &amp; sea.jpg")
    page.set_input_files("#choose-picture", picture)
    page.get_by_text("Most like sky &amp; sea.jpg first").wait_for()
    assert colours(page)[:12] == "b" * 12
    settled(page, "w", *"red", "Enter")
    assert "--tower clip-b32" in page.inner_text("#toast")
