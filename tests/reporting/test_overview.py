import pytest

import ncdbench

SCORES = {
    "uno": [0.9, 0.6, 0.3],
    "iic": [0.95, 0.5, 0.32],
    "dtc": [0.8, 0.51, 0.2],
    "sncd": [1.0, 1.0, 1.0],
    "ncl": [0.99],
}


@pytest.fixture
def made(add, runs):
    for method, scores in SCORES.items():
        for data, score in zip(["cub", "cars", "aircraft"], scores, strict=False):
            add(method, score, data=data, sees_class_names=method == "sncd")
    return ncdbench.report(runs)


def test_methods_are_ranked_over_the_data_sets_that_all_of_them_ran(made):
    (overview,) = made.overviews
    standings = [(each.row.printed, each.mean, each.rank, each.verdict) for each in overview.standings]
    assert standings == [
        ("UNO", pytest.approx(60), pytest.approx(5 / 3), "best"),
        ("IIC", pytest.approx(59), pytest.approx(5 / 3), "level"),
        ("DTC", pytest.approx(151 / 3), pytest.approx(8 / 3), "behind"),
        ("NCL", None, None, ""),
        ("SNCD", 100, None, ""),
    ]


def test_a_method_that_sees_the_names_is_marked_and_never_the_best(made):
    text = made.render("md")
    assert "100.0§" in text and "**100.0**" not in text and "**99.0**" in text


def test_the_page_opens_with_the_overview_and_fits_a_phone(made, tmp_path, visit):
    page = visit(made.write(tmp_path))
    assert page.locator("table:visible").count() == 1 and page.locator("figure").count() == 2
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
