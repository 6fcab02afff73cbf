import pytest

from benchmarks.tables import ROOT, pages, with_tables


@pytest.mark.parametrize("page", pages(), ids=lambda page: str(page.relative_to(ROOT)))
def test_every_table_of_results_is_the_one_that_the_records_give(page):
    text = page.read_text("utf-8")
    assert with_tables(text) == text, "Run `make tables`."


def test_a_stale_table_is_replaced_and_the_words_around_it_stay():
    text = with_tables("Before.\n<!-- table: cifar100 -->\n| `kmeans` | 99.9 |\n<!-- end of table -->\nAfter.")
    assert text.startswith("Before.\n") and text.endswith("\nAfter.")
    assert "99.9" not in text and "| `kmeans` | 53.2 | 53.1 | 53.4 | 1 |" in text


def test_a_table_without_its_end_is_refused_and_swallows_no_text():
    with pytest.raises(SystemExit, match="lacks its"):
        with_tables("<!-- table: cifar100 -->\nWords.\n<!-- table: cars-gcd -->\n<!-- end of table -->")
