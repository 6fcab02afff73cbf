"""The audit's figures, against the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import ncdbench
from ncdbench import UserError
from ncdbench.curation import audit


@pytest.fixture
def named(pile, tmp_path):
    """A run that has about one photo in five wrong, and the truth."""
    path, truth = pile([150] * 4, noise=3, labelled=5)
    return ncdbench.discover(path, k=4, out=tmp_path / "runs")["run"], truth


@pytest.mark.parametrize("answers", [20, 50, 200])
def test_the_interval_covers_any_accuracy(answers):
    bounds = np.array([audit.interval(right, answers) for right in range(answers + 1)])
    for truth in np.linspace(0.01, 0.99, 99):
        chances = binom.pmf(np.arange(answers + 1), answers, truth)
        assert chances[(bounds[:, 0] <= truth) & (truth <= bounds[:, 1])].sum() > 0.925


def test_answers_give_the_accuracy_correct_the_photos_and_calibrate(named, tmp_path):
    run, truth = named
    before = ncdbench.collection(run).table().query("source == 'model'")
    ncdbench.audit(run, 200, out=(path := tmp_path / "audit.csv"), seed=0)
    sheet = pd.read_csv(path)
    sheet.assign(label=sheet["image"].map(truth)).to_csv(path, index=False)
    found = ncdbench.audit(run, answers=path)
    assert found["accuracy"] == (sheet["guess"] == sheet["image"].map(truth)).mean() < 0.95
    assert found["low"] < (before["name"] == before["image"].map(truth)).mean() < found["high"]
    assert (found["photos"], len(found["classes"])) == (580, 4) and ncdbench.audit(run, answers=path) == found
    after = ncdbench.collection(run).table()
    is_right, rest = after["name"] == after["image"].map(truth), after["source"] == "model"
    assert is_right[~rest].all() and rest.sum() == 380
    assert after["confidence"][rest].mean() == pytest.approx(found["accuracy"], abs=0.02)


def test_a_flawless_audit_does_not_vouch_for_unfamiliar_photos(pile, blobs, tmp_path):
    run = ncdbench.discover(pile([40] * 4, labelled=3)[0], k=4, out=tmp_path / "runs")["run"]
    drawn = ncdbench.audit(run, 40, seed=0)
    ncdbench.audit(run, answers=drawn.assign(label=drawn["guess"]))
    strangers = ncdbench.predict(run, blobs([5] * 8, seed=1)[0].numpy())
    assert (strangers["flag"] == "unfamiliar").all() and strangers["confidence"].mean() < 0.8


def test_photos_that_the_user_chose_do_not_count(named):
    run, truth = named
    drawn = ncdbench.audit(run, 10, seed=0)
    others = dict.fromkeys(sorted(truth.keys() - set(drawn["image"]))[:30], "class 0")
    found = ncdbench.audit(run, answers=dict(zip(drawn["image"], drawn["guess"], strict=True)) | others)
    assert (found["answers"], found["accuracy"]) == (10, 1)


def test_an_audit_in_the_page_follows_a_rename_and_says_when_it_is_old(desk):
    with pytest.raises(UserError, match="Name clusters first"):
        desk.editor.start_audit(5)
    desk.editor.name(desk.group("r"), "red")
    desk.editor.start_audit(4)
    desk.editor.name("red", "ruby")
    for photo, answer in zip(audit.waiting(desk.collection), ["ruby", "Ruby", ""], strict=False):
        desk.editor.answer_audit(photo, answer)
    found = audit.result(desk.collection)
    assert (found["accuracy"], found["waiting"], found["photos"]) == (2 / 3, 1, 12)
    assert list(desk.names().values()).count("ruby") == 11 and "Audit again" not in found["summary"][-1]
    desk.editor.name(desk.group("g"), "green")
    assert "Audit again" in audit.result(desk.collection)["summary"][-1]


@pytest.mark.parametrize("verdict", ["yes", "No", "TRUE", "ok"])
def test_a_verdict_in_place_of_a_class_is_refused_and_moves_nothing(desk, verdict):
    desk.editor.name(desk.group("r"), "red")
    screen, answers = desk.names(), ncdbench.audit(desk.run, 3).assign(label=["red", verdict, verdict])
    with pytest.raises(ncdbench.UserError, match="copy the guess"):
        ncdbench.audit(desk.run, answers=answers)
    assert desk.names() == screen and not desk.checked()
