"""Decisions, and the history of each tab."""

import shutil
from contextlib import suppress

import numpy as np
import pytest

from ncdbench import UserError
from ncdbench.curation import browse, questions
from ncdbench.curation.actions import NameExists
from ncdbench.curation.history import Stale


def test_naming_a_cluster_names_all_of_it_also_after_a_rename(desk, flat):
    desk.editor.name(desk.group("r"), "red")
    desk.editor.name("red", "Red")
    desk.editor.name("Red", "ruby")
    rows = [line.split(",")[:3] for line in (flat / "ncdbench-labels.csv").read_text().splitlines()[1:]]
    assert rows == [[f"r{number:03d}.png", "ruby", "no"] for number in range(12)]


@pytest.mark.parametrize("name", ["red", "RED ", "Junk"])
def test_a_name_that_exists_merges_only_when_asked_to(desk, name):
    desk.editor.name(desk.group("r"), "red")
    green = desk.group("g")
    with pytest.raises(NameExists):
        desk.editor.name(green, name)
    assert desk.group("g") == green
    desk.editor.name(green, name, merge=True)
    assert desk.group("g") == name.strip().lower()
    assert browse.fate(desk.collection, green)["name"] == name.strip().lower()


@pytest.mark.parametrize("name", ["", "a\0b", "novel-077", "?", "x" * 201])
def test_what_cannot_be_a_name_is_refused(desk, name):
    with pytest.raises(UserError):
        desk.editor.name(desk.group("r"), name)


def test_a_double_click_acts_once(desk):
    red, green, seen = desk.group("r"), desk.group("g"), desk.collection.version
    for _ in range(2):
        desk.tab("first", seen).name(red, "red")
    desk.tab("first", seen).split(green)
    with pytest.raises(Stale):
        desk.tab("first", seen).split(green)
    assert desk.collection.version == seen + 2


def test_undo_and_redo_belong_to_their_tab_and_outlast_a_restart(desk, desk_of):
    start = desk.names()
    desk.editor.name(desk.group("r"), "red")
    desk.tab("second").junk(desk.photos("g000.png"))
    again = desk_of({"run": desk.run})
    again.editor.undo()
    assert desk.names() == start | {"g000.png": "junk"}
    with pytest.raises(UserError, match="nothing to undo"):
        again.editor.undo()
    again.editor.redo()
    assert desk.group("r") == "red" and not again.editor.redoable()


def test_undo_leaves_what_was_decided_again(desk):
    cluster = desk.group("r")
    desk.editor.name(cluster, "red")
    desk.tab("second").move(desk.photos("r000.png"), "pink")
    desk.tab("second").approve(desk.photos("r001.png"))
    assert "2 of its photos" in desk.editor.undo().message
    assert desk.checked() == {"r000.png": "pink", "r001.png": "red"} and desk.group("r") == cluster


def test_a_stale_tab_erases_nothing_and_is_told_what_happened(desk):
    red, green, seen = desk.group("r"), desk.group("g"), desk.collection.version
    desk.editor.name(red, "red")
    desk.editor.move(desk.photos("g000.png"), "red")
    after, stale = desk.names(), desk.tab("second", seen)
    for act in (
        lambda: stale.junk(desk.photos("g000.png")),
        lambda: stale.approve(desk.photos("g000.png", "g001.png")) and stale.take_back(desk.photos("g000.png")),
        lambda: stale.name(green, "green"),
        lambda: stale.move(desk.photos("b000.png"), red),
    ):
        with pytest.raises(Stale):
            act()
    with pytest.raises(Stale, match=f"{red} was named red"):
        stale.name(red, "ruby")
    assert desk.names() == after
    assert stale.name(desk.group("b"), "blue").name == "blue"


def test_junk_is_put_back_where_it_was_under_todays_name(desk):
    desk.editor.junk(desk.photos("r000.png"))
    assert [browse.overview(desk.collection)[key] for key in ("junk", "named", "checked")] == [1, 0, 0]
    desk.editor.name(desk.group("r"), "red")
    desk.editor.put_back(desk.photos("r000.png"))
    assert desk.names()["r000.png"] == "red" and desk.checked() == {}


def test_a_refused_photo_never_returns_even_after_a_rename(desk):
    desk.editor.reject(desk.photos("r000.png"))
    desk.editor.name(desk.group("r"), "red")
    desk.editor.update()
    assert desk.names()["r000.png"] in (desk.group("g"), desk.group("b"))
    for _ in range(2):
        desk.editor.reject(desk.photos("r000.png"))
    assert list(desk.names().values()).count(desk.names()["r000.png"]) == 1


def test_a_pair_that_differs_is_not_offered_or_joined(desk):
    first, second = browse.pairs(desk.collection)[0]["names"]
    desk.editor.keep_apart(first, second)
    desk.editor.name(first, "one")
    assert len(offered := browse.pairs(desk.collection)) == 2
    assert {"one", second} not in [set(pair["names"]) for pair in offered]
    desk.editor.set_count(1)
    assert "allow 2 classes" in desk.editor.update().lines[-1]
    assert set(desk.names().values()) == {"one", second}


def test_split_parts_two_kinds_and_keeps_the_checked(desk):
    desk.editor.merge(desk.group("r"), green := desk.group("g"))
    desk.editor.approve(desk.photos("r003.png"))
    part = desk.editor.split(green).name
    assert {(image[0], name) for image, name in desk.names().items() if image[0] != "b"} == {("r", green), ("g", part)}


def test_a_duplicate_has_its_original_and_a_dismissed_flag_stays_away(flat, discover, desk_of):
    shutil.copy(flat / "r004.png", flat / "r004 copy.png")
    desk = desk_of(discover())
    (copy,) = browse.describe(desk.collection, desk.photos("r004 copy.png"))
    assert (copy["flag"], copy["original"]) == ("duplicate", desk.photo["r004.png"])
    desk.editor.dismiss_flags([copy["photo"]])
    assert copy["photo"] not in browse.find(desk_of(discover(seed=1)).collection, show="flagged")


def test_questions_keep_their_order_and_an_answer_spreads_as_new(desk):
    asked = questions.open_questions(desk.collection, 3)
    colours = [desk.collection.photos.names[photo][0] for photo in asked]
    assert sorted(colours) == ["b", "g", "r"]
    desk.editor.answer(asked[1], "mine")
    desk.editor.skip(asked[:1])
    assert questions.open_questions(desk.collection, 3) == asked[2:]
    before = desk.names()
    desk.editor.update()
    assert desk.group(colours[1]) == "mine" and len(new := browse.find(desk.collection, show="new")) == 11
    desk.editor.mark_seen(new)
    assert browse.overview(desk.collection)["new"] == 0
    desk.editor.undo()
    assert desk.names() == before


@pytest.mark.parametrize("seed", range(3))
def test_any_work_is_reopened_as_it_was_and_can_all_be_undone(desk, desk_of, discover, table_of, seed):
    random, editor, start = np.random.default_rng(seed), desk.editor, desk.names()
    for _ in range(30):
        photos, groups = random.choice(36, 3), random.choice(sorted(set(desk.names().values()) - {"junk"}), 2)
        name, checked = str(random.choice(["ant", "bee", "cat", "007"])), desk.checked()
        on_photos = [editor.approve, editor.take_back, editor.junk, editor.put_back, editor.reject]
        steps = [
            *((act, photos) for act in on_photos),
            (editor.move, photos, name),
            (editor.name, str(groups[0]), name, True),
            (editor.merge, *groups.tolist()),
            (editor.split, str(groups[0])),
            (editor.update,),
            (editor.undo,),
        ]
        act, *arguments = steps[random.integers(len(steps))]
        with suppress(UserError):
            act(*arguments)
        assert act != editor.update or desk.checked() == checked
    screen = desk.names(), desk.checked()
    again = desk_of({"run": desk.run})
    assert (again.names(), again.checked()) == screen and table_of(discover())["name"].to_dict() == screen[0]
    while editor.undoable():
        editor.undo()
    assert (desk.names(), desk.checked()) == (start, {})
