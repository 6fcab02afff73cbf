"""The relations paper's equations, one number at a time."""

from itertools import product

import pytest
import torch

from ncdbench.losses.relations import class_cycle, instance_consistency

VIEWS, HEADS = 2, 2


def softmax(row):
    return [value.exp() / sum(other.exp() for other in row) for value in row]


def dot(first, second):
    return sum(x * y for x, y in zip(first, second, strict=True))


def transposed(matrix):
    return list(zip(*matrix, strict=True))


def times(left, right):
    return [[dot(row, column) for column in transposed(right)] for row in left]


NORMS = {
    "probabilities": lambda row: [value / sum(row) for value in row],
    "unit-rows": lambda row: [value / dot(row, row).sqrt() for value in row],
    "softmax-rows": softmax,
}


def slow_class(parts, reading):
    if reading == "probabilities":
        parts = [[softmax(row / 0.1) for row in part] for part in parts]
    al, gl, au, gu = parts
    m, n = times(transposed(al), gl), times(transposed(gu), au)
    return sum(
        NORMS[reading](row)[i] / len(cycle) for cycle in (times(m, n), times(n, m)) for i, row in enumerate(cycle)
    )


def slow_divergence(a_rows, a_columns, g_rows, g_columns, within):
    total = 0
    for i in range(len(a_rows)):
        others = [j for j in range(len(a_columns)) if not (within and i == j)]
        p = softmax([dot(a_rows[i], a_columns[j]) / 0.1 for j in others])
        q = softmax([dot(g_rows[i], g_columns[j]) / 0.1 for j in others])
        total += sum(x * (x / y).log() + y * (y / x).log() for x, y in zip(p, q, strict=True))
    return total / len(a_rows)


def slow_instance(parts):
    al, gl, au, gu = parts
    within = slow_divergence(al, al, gl, gl, True) + slow_divergence(au, au, gu, gu, True)
    return slow_divergence(al, au, gl, gu, False) + within / 2


@pytest.fixture
def parts(cosines):
    """Al, Gl, Au and Gu for 4 labelled and 5 unlabelled images, 3 known and 2 novel classes."""
    return [cosines(VIEWS, HEADS, images, classes) for images in (4, 5) for classes in (3, 2)]


def averaged(slow, parts, *options):
    places = list(product(range(VIEWS), range(HEADS)))
    return sum(slow([part[place] for part in parts], *options) for place in places) / len(places)


@pytest.mark.parametrize("reading", NORMS)
def test_class_term(parts, reading, agree):
    agree(class_cycle(parts[:2], parts[2:], reading), averaged(slow_class, parts, reading), *parts)


def test_instance_term(parts, agree):
    agree(instance_consistency(parts[:2], parts[2:]), averaged(slow_instance, parts), *parts)


def test_a_one_to_one_relation_gives_the_largest_class_term():
    side = 10 * torch.eye(3), 10 * torch.eye(3).roll(1, 1)
    assert class_cycle(side, side).item() == pytest.approx(2)


def test_a_lone_image_has_no_one_to_disagree_about(parts):
    lone = [part[..., :1, :] for part in parts]
    assert instance_consistency(lone[:2], lone[2:]) == 0
