from PIL import Image

from ncdbench.reporting.report import report


def points(study):
    return {
        label: [(x, round(cell.score("gcd/all", "All").mean)) for x, cell in line]
        for label, line in study.lines.items()
    }


def test_a_setting_changed_alone_is_a_study_and_is_saved_beside_the_report(add, runs, tmp_path):
    add("ours-akt", 0.6, 0.8, setting="gcd")
    add("ours-akt", 0.5, setting="gcd", overrides={"beta": 0.0})
    assert report(runs).studies == []
    add("ours-akt", 0.4, setting="gcd", overrides={"beta": 5})
    add("ours-akt", 0.1, setting="gcd", overrides={"beta": 2, "adapter": False})
    add("ours-akt", 0.1, setting="gcd", overrides={"beta": 3}, recipe={"epochs": 1})
    made = report(runs)
    assert [points(study) for study in made.studies] == [{"ours-akt": [(0, 50), (0.1, 70), (5, 40)]}]

    text = made.write(tmp_path / "out" / "my table.md").read_text()
    assert "(my%20table-gcd-beta-of-ours-akt-on-cub.png)" in text
    picture = tmp_path / "out" / "my table-gcd-beta-of-ours-akt-on-cub.png"
    assert Image.open(picture).format == "PNG"
    assert picture.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_known_classes_and_label_share_are_studied_apart(add, runs):
    add("ours-akt", 0.7, setting="gcd")
    add("simgcd", 0.6, setting="gcd")
    add("ours-akt", 0.5, setting="gcd", data="cub-known50", split={"base_name": "cub", "known": 50})
    add("ours-akt", 0.4, setting="gcd", data="cub-tenth", split={"base_name": "cub", "labelled_fraction": 0.1})
    add("ours-akt", 0.1, setting="gcd", data="cars", split={"known": 98})
    assert {study.axis: points(study) for study in report(runs).studies} == {
        "known classes": {"ours-akt": [(50, 50), (100, 70)]},
        "label share": {"ours-akt": [(0.1, 40), (0.5, 70)]},
    }
