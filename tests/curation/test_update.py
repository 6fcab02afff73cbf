"""Update's rules, on plain arrays."""

import numpy as np
import pytest

from ncdbench.curation.update import Situation, updated

SIZES = [60, 40, 30, 30, 20, 12]


@pytest.fixture
def situation(blobs):
    """Makes one from groups that follow from the truth. Those from 10 on are classes, and their photos labelled."""
    features, truth = (each.numpy() for each in blobs(SIZES, noise=1.0))

    def make(origins=truth, labels=None, checked=False, picked=False, **more):
        groups = origins.copy()
        for group, photos in (labels or {}).items():
            groups[photos] = group
        labelled, is_class = groups >= 10, np.arange(14) >= 10
        marks = labelled & checked, labelled & picked, origins, np.zeros(len(truth), bool)
        return Situation(features, groups, is_class, labelled, *marks, **more)

    return make, truth


def test_naming_one_cluster_moves_nothing(situation):
    make, truth = situation
    given = make(labels={10: truth == 0})
    assert (updated(given)[0] == given.groups).all()


def test_answers_name_their_cluster_and_divide_a_mixed_one(situation):
    make, truth = situation
    answers = {10 + kind: np.flatnonzero(truth == kind)[:3] for kind in (1, 2, 3)}
    groups = updated(make(np.where(truth == 3, 2, truth), answers, checked=True))[0]
    assert (groups == np.where(np.isin(truth, (1, 2, 3)), 10 + truth, truth)).all()


@pytest.mark.parametrize("others", [(3,), (3, 4), (1, 3, 4, 5)])
@pytest.mark.parametrize(("answers", "picked"), [(1, False), (8, True)])
def test_only_its_own_kind_follows_an_answer_out_of_a_mixed_cluster(situation, others, answers, picked):
    make, truth = situation
    origins, members = np.where(np.isin(truth, others), 0, truth), np.flatnonzero(truth == 0)
    features = make().features
    typical = members[np.argsort(-features[members] @ features[origins == 0].mean(0))[:answers]]
    groups = updated(make(origins, {10: typical}, checked=True, picked=picked))[0]
    assert (groups == np.where(truth == 0, 10, origins)).all()


@pytest.mark.parametrize("picked", [True, False])
def test_strays_that_are_taken_out_do_not_draw_their_cluster_along(situation, picked):
    make, truth = situation
    origins, strays = truth.copy(), np.flatnonzero(truth == 0)[:5]
    origins[strays] = 1
    groups = updated(make(origins, {10: truth == 0}, checked=True, picked=picked))[0]
    assert (groups == np.where(truth == 0, 10, truth)).all()


@pytest.mark.parametrize(("moved", "follows"), [(1, False), (3, False), (8, True)])
def test_a_cluster_follows_many_typical_photos_that_were_moved_but_not_a_few(situation, moved, follows):
    make, truth = situation
    members = np.flatnonzero(truth == 2)
    features = make().features[members]
    typical = members[np.argsort(-features @ features.mean(0))[:moved]]
    groups = updated(make(labels={10: typical}, checked=True, picked=True))[0]
    assert (groups == 10).sum() == (30 if follows else moved)


@pytest.mark.parametrize("apart", [[], [(6, 10)]])
def test_the_other_half_of_a_class_joins_it_unless_they_were_called_different(situation, apart):
    make, truth = situation
    origins = np.where((truth == 0) & (np.arange(len(truth)) % 2 == 0), 6, truth)
    groups = updated(make(origins, {10: origins == 0}, apart=apart))[0]
    assert set(groups[origins == 6]) == {6 if apart else 10}


def test_an_untouched_cluster_keeps_nine_tenths(situation):
    make, truth = situation
    origins = truth.copy()
    origins[np.flatnonzero(truth == 0)[:10]] = 1
    groups = updated(make(origins, {10: origins == 0}))[0]
    assert (groups[origins == 1] == 1).sum() == 45 and (groups[truth == 1] == 1).all()


@pytest.mark.parametrize("wrong", ["joined", "cut"])
def test_the_count_mends_the_worst_cluster_and_leaves_the_rest(situation, wrong):
    make, truth = situation
    halved = np.where((truth == 0) & (np.arange(len(truth)) % 3 == 0), 6, truth)
    groups = updated(make(np.where(truth == 3, 2, truth) if wrong == "joined" else halved, count=6))[0]
    assert len(set(zip(groups, truth, strict=True))) == len(set(groups)) == 6
    assert (groups == truth)[~np.isin(truth, (2, 3))].all()


def test_new_photos_of_a_new_kind_are_not_poured_into_a_class(situation):
    make, truth = situation
    origins = np.where(truth == 1, -1, truth)
    groups = updated(make(origins, {10: truth == 0}, closed=[2, 3, 4, 5]))[0]
    assert set(groups[truth == 0]) == {10} and set(groups[truth == 1]) == {14}


def test_an_answer_for_the_least_typical_photo_of_a_tight_cluster_names_it(situation):
    make, truth = situation
    members = np.flatnonzero(truth == 5)
    features = make().features[members]
    groups = updated(make(labels={10: members[[(features @ features.mean(0)).argmin()]]}, checked=True))[0]
    assert (groups == np.where(truth == 5, 10, truth)).all()


def test_the_count_pours_no_cluster_into_a_class_for_being_small(situation):
    make, truth = situation
    few = np.flatnonzero(truth == 5)[:2]
    origins = np.where((truth == 5) & ~np.isin(np.arange(len(truth)), few), 4, truth)
    groups = updated(make(origins, {10: few}, apart=[(4, 10)], count=5))[0]
    assert len(set(groups)) == 5 and (groups == 10).sum() == 2


def test_new_photos_of_a_new_kind_stay_together_among_others_that_find_their_groups(situation):
    make, truth = situation
    is_late = (truth == 5) | (np.arange(len(truth)) % 6 == 0)
    groups = updated(make(np.where(is_late, -1, truth), {10: (truth == 0) & ~is_late}))[0]
    assert (groups == np.select([truth == 0, truth == 5], [10, 14], truth)).all()


def test_a_count_that_only_a_stranger_in_a_class_would_reach_is_not_reached(situation):
    make, truth = situation
    given = make(np.where(truth > 1, 0, truth), {10: truth == 0, 11: truth > 1}, count=2)
    assert (updated(given)[0] == given.groups).all()
