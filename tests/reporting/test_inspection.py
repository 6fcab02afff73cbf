from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ncdbench.reporting.gallery import cards
from ncdbench.reporting.inspection import write_inspection
from ncdbench.reporting.run_figures import tsne_sample


@pytest.fixture(scope="module")
def written(inspected, tmp_path_factory):
    return write_inspection(inspected, tmp_path_factory.mktemp("inspection"))


def test_cards_describe_their_clusters(inspected):
    large, small, known = cards(inspected)
    assert [(card.name, card.size) for card in (large, small)] == [("novel-001", 6), ("novel-000", 3)]
    assert large.doubtful == [6, 8]
    assert large.typical == [4, 7, 5, 3]
    names, cosines = zip(*large.nearest_known, strict=True)
    assert names == ("$x^$", "<b>&_%")
    assert cosines == pytest.approx(np.cos(np.radians([10, 80])), abs=1e-3)
    assert large.true_classes == [("wren", 4 / 6), ("$x^$", 2 / 6)]
    assert [name for name, _ in known.nearest_known] == ["$x^$"]


def test_many_clusters_show_fewer_images_each(inspected):
    clusters = np.arange(20_000) % 1000
    many = replace(
        inspected,
        cluster_names=list(map(str, range(1000))),
        clusters=clusters,
        confidence=np.ones(20_000),
        spaces={"final": np.ones((20_000, 2))},
        truth=None,
    )
    assert [(len(card.typical), len(card.doubtful)) for card in cards(many)] == [(4, 2)] * 1000
    assert list(np.unique(clusters[tsne_sample(clusters)], return_counts=True)[1]) == [20] * 20


def test_every_figure_is_saved_twice(written):
    names = ["t-sne", "confusion-matrix", "cluster-sizes", "channel-selection", "training-curves"]
    expected = {f"{name}.{suffix}" for name in names for suffix in ("png", "pdf")}
    assert {path.name for path in written.parent.iterdir()} == expected | {"inspection.html", "classes.csv"}


def test_a_run_without_truth_or_training_has_a_page(inspected, tmp_path):
    bare = replace(
        inspected,
        result=inspected.result.model_copy(update={"metrics": {}}),
        truth=None,
        class_names=(),
        confusion=None,
        matrices={},
        history=pd.DataFrame(),
    )
    html = write_inspection(bare, tmp_path).read_text()
    assert html.count("<article") == 3
    assert "True classes" not in html
    assert {path.stem for path in tmp_path.glob("*.png")} == {"t-sne", "cluster-sizes"}


def test_the_page_shows_names_as_text_and_finds_them(written, visit):
    page = visit(written)
    assert page.title() == "ours-akt on </title><i>"
    assert page.locator(".card h3").all_text_contents() == ["novel-001", "novel-000", "<b>&_%"]
    assert page.get_by_text("Empty: novel-002.").is_visible()
    assert page.locator(".card img").count() == 12
    assert page.evaluate("Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode())))")
    page.get_by_role("searchbox").fill("WREN")
    assert page.locator(".card:visible h3").all_text_contents() == ["novel-001"]
