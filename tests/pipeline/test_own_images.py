import shutil
import sys
from pathlib import Path

import pytest

import ncdbench
from ncdbench import UserError
from ncdbench.plugins import ESTIMATORS, METHODS

EVERY_METHOD = [entry["name"] for entry in METHODS.listing()]


@pytest.fixture
def photos(paint, tmp_path):
    """Known red and green, and a pile of red, green, blue and yellow."""
    paint(tmp_path / "photos/labelled", {"=red": 6, "NA": 6})
    paint(tmp_path / "photos/unlabelled", dict.fromkeys(["r", "g", "b", "y"], 5), seed=1)
    return tmp_path / "photos"


def test_a_pile_gets_an_estimated_count_and_no_score(paint, tmp_path, small, predictions):
    # With half as many images, the processor's rounding decides the count. Yellow would be too near to green.
    paint(tmp_path / "photos/labelled", {"=red": 12, "NA": 12})
    paint(tmp_path / "photos/unlabelled", dict.fromkeys(["r", "g", "b"], 10), seed=1)
    result = ncdbench.discover(tmp_path / "photos", **small)
    assert (result["setting"], result["k"]["source"], result["metrics"]) == ("gcd", "estimated", {})
    names = predictions(result).groupby(lambda row: row // 10)["name"].agg(set).tolist()
    assert names == [{"novel-000"}, {"NA"}, {"'=red"}]


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_very_uneven_classes_and_a_pile_of_two(paint, tmp_path, small, method, predictions):
    paint(tmp_path / "few/labelled", {"one": 1, "many": 30})
    paint(tmp_path / "few", {"unlabelled": 2}, seed=1)
    table = predictions(ncdbench.discover(tmp_path / "few", method, k=4, **small | {"set": {}, "epochs": 1}))
    assert len(table) == 2 and table["confidence"].between(0, 1).all()


@pytest.mark.parametrize("estimator", [entry["name"] for entry in ESTIMATORS.listing()])
def test_one_image_of_each_kind(paint, tmp_path, small, estimator, predictions):
    data = paint(tmp_path / "two", {"labelled/a": 1, "unlabelled": 1})
    result = ncdbench.discover(data, estimator=estimator, **small)
    assert result["k"]["classes"] == (1 if estimator == "blend" else 2) and len(predictions(result)) == 1


def test_unreadable_images_are_all_listed_or_skipped_and_recorded(photos, small, predictions):
    broken = ["labelled/NA/000.png", "unlabelled/b/001.png"]
    for name in broken:
        (photos / name).write_bytes((photos / name).read_bytes()[:100])
    with pytest.raises(UserError, match=f"(?s)--skip-unreadable.*{broken[0]}.*{broken[1]}"):
        ncdbench.discover(photos, "semi-kmeans", k=4, **small)
    assert not small["out"].exists()
    result = ncdbench.discover(photos, "semi-kmeans", k=4, skip_unreadable=True, **small)
    images = list(predictions(result)["image"])
    assert result["skipped_images"] == broken and len(images) == 19 and broken[1] not in images

    for path in (photos / "labelled/NA").iterdir():
        path.write_bytes(b"")
    with pytest.raises(UserError, match="No readable labelled image is left for NA"):
        ncdbench.discover(photos, "semi-kmeans", skip_unreadable=True, **small)


def test_export_links_each_image_and_replaces_only_its_own_files(photos, small, tmp_path):
    export = tmp_path / "clusters"
    ncdbench.discover(photos, "semi-kmeans", k=6, export=export, **small)
    ncdbench.discover(photos, "semi-kmeans", k=4, export=export, **small)
    sources = {folder.name: {link.resolve().parent.name for link in folder.iterdir()} for folder in export.glob("*/")}
    assert (sources.pop("=red"), sources.pop("NA")) == ({"r", "=red"}, {"g", "NA"})
    assert sorted(map(list, sources.values())) == [["b"], ["y"]]

    ncdbench.discover(photos, "semi-kmeans", k=3, export=export, **small)  # equal file names now share a folder
    assert {link.resolve() for link in export.glob("*/*")} == set(photos.glob("*/*/*"))
    (export / "NA/mine.txt").write_text("keep")
    with pytest.raises(UserError, match="mine.txt"):
        ncdbench.discover(photos, "semi-kmeans", k=4, export=export, **small)
    assert len(list(export.glob("*/*"))) == 33


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_predict_repeats_discover(photos, small, method, predictions):
    small["set"]["store_bits"] = 16
    result = ncdbench.discover(photos, method, k=4, **small | {"epochs": 1})
    discovered, predicted = predictions(result), ncdbench.predict(result["run"], photos / "unlabelled")
    assert list(predicted["image"]) == [str(photos / name) for name in discovered["image"]]
    assert list(predicted["cluster"]) == list(discovered["cluster"])
    if METHODS.load(method).pile_predictions is METHODS.load("uno").pile_predictions:
        assert list(predicted["confidence"]) == pytest.approx(list(discovered["confidence"]), abs=0.01)


def test_predict_needs_a_whole_run_and_its_starting_weights(photos, small, tmp_path, vit_file):
    own = shutil.copytree(vit_file.parent, tmp_path / "weights") / vit_file.name
    run = ncdbench.discover(photos, "semi-kmeans", k=4, **small | {"backbone": own})["run"]
    with pytest.raises(UserError, match="Name one run"):
        ncdbench.predict(small["out"], photos)
    own.with_name("config.json").unlink()
    own.write_bytes(vit_file.read_bytes())
    with pytest.raises(UserError, match="no longer holds"):
        ncdbench.predict(run, photos)
    ncdbench.predict(run, photos / "labelled/=red/000.png", backbone=vit_file, out=tmp_path / "new.csv")
    assert ",'=red," in (tmp_path / "new.csv").read_text()


def test_inspect_a_manifests_run(photos, small):
    rows = [f"{path.relative_to(photos)},{path.parent.name}" for path in photos.glob("labelled/*/*")]
    rows += [f"{path.relative_to(photos)}," for path in photos.glob("unlabelled/*/*")]
    (photos / "list.csv").write_text("\n".join(["image,label", *rows]))
    run = ncdbench.discover(photos / "list.csv", "ours-akt", k=4, **small)["run"]
    page = ncdbench.inspect(run).read_text()
    assert "novel-001" in page and "Channel selection" in page

    shutil.copy(photos / "labelled/NA/000.png", photos / "unlabelled/b/000.png")
    with pytest.raises(UserError, match="images have changed"):
        ncdbench.inspect(run)


def test_inspect_a_benchmarks_run(colours, small):
    run = ncdbench.discover(colours, "ours-class", known=2, **small)["run"]
    page = ncdbench.inspect(run)
    assert page.parent == Path(run) / "inspect" and "Class transitions" in page.read_text()


@pytest.mark.parametrize("export", ["clusters", "a/clusters"])
def test_runs_and_exports_inside_the_data_are_not_read_as_images(paint, tmp_path, small, export):
    data = paint(tmp_path / "classes", dict.fromkeys("abcd", 4))
    options = small | {"out": data / "runs", "export": data / export, "k": "auto"}
    first, second = (ncdbench.discover(data, "semi-kmeans", **options) for _ in range(2))
    assert list(data.glob("runs/*/*/curve.png")) and second["run"] == first["run"]


def test_export_spares_an_edited_picture_and_the_runs_own_images(photos, small, tmp_path):
    export = tmp_path / "clusters"
    ncdbench.discover(photos, "semi-kmeans", k=4, export=export, **small)
    with pytest.raises(UserError, match="holds this run's images"):
        ncdbench.discover(export, "semi-kmeans", export=export, **small)
    assert {link.resolve() for link in export.glob("*/*")} == set(photos.glob("*/*/*"))
    edited = export / "NA/000.png"
    edited.unlink()
    edited.write_bytes(b"retouched")
    with pytest.raises(UserError, match="not from an export"):
        ncdbench.discover(photos, "semi-kmeans", k=4, export=export, **small)
    assert edited.read_bytes() == b"retouched"


def test_a_novel_cluster_never_takes_a_known_classs_name(photos, small, predictions):
    (photos / "labelled/NA").rename(photos / "labelled/novel-000")
    table = predictions(ncdbench.discover(photos, "semi-kmeans", k=4, **small))
    assert dict(zip(table["cluster"], table["name"], strict=True)) == {
        0: "'=red",
        1: "novel-000",
        2: "novel-001",
        3: "novel-002",
    }


def test_predictions_that_a_spreadsheet_saved_give_the_same_export(photos, small, tmp_path, predictions):
    (photos / "unlabelled/b").rename(photos / "unlabelled/bleu foncé")

    def exported():
        result = ncdbench.discover(photos, "semi-kmeans", k=4, export=tmp_path / "clusters", **small)
        return result, {link: link.readlink() for link in tmp_path.glob("clusters/*/*")}

    result, links = exported()
    table, path = predictions(result).sort_values("confidence"), Path(result["run"]) / "predictions.csv"
    for separator, decimal, encoding in [(";", ",", "cp1252"), (",", ".", "utf-8-sig"), ("\t", ".", "utf-16")]:
        text = table.to_csv(sep=separator, decimal=decimal, index=False, lineterminator="\r\n")
        path.write_bytes(f"{text}{separator * 3}\r\n".encode(encoding))
        assert exported()[1] == links
    for changed in (table.assign(cluster=4), table.assign(cluster=-1), table[1:], table.iloc[[0, *range(20)]]):
        changed.to_csv(path, index=False)
        with pytest.raises(UserError, match="has been changed"):
            exported()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_in_no_encoding_is_exported(photos, small, tmp_path):
    odd = (photos / "unlabelled/b/000.png").rename(photos / 'unlabelled/b/é \udce9, "x".png')
    ncdbench.discover(photos, "semi-kmeans", k=4, export=tmp_path / "clusters", **small)
    assert odd in [link.resolve() for link in tmp_path.glob("clusters/*/*")]


def test_predict_replaces_only_its_own_output(photos, small, tmp_path):
    run = Path(ncdbench.discover(photos, "semi-kmeans", k=4, **small)["run"])
    (tmp_path / "list.csv").write_text("image,label\n")
    for path in (photos / "unlabelled/b/000.png", tmp_path / "list.csv", run / "predictions.csv"):
        before = path.read_bytes()
        with pytest.raises(UserError, match="another --out"):
            ncdbench.predict(run, photos, out=path)
        assert path.read_bytes() == before
    with pytest.raises(UserError, match="not a plain file"):
        ncdbench.predict(run, photos, out=photos)
    for images in (photos, photos / "labelled/NA"):
        ncdbench.predict(run, images, out=tmp_path / "new.csv")
    assert len((tmp_path / "new.csv").read_text().splitlines()) == 7


def test_inspect_finds_images_and_weights_that_have_moved(photos, small, tmp_path, vit_file, monkeypatch):
    monkeypatch.setattr("ncdbench.pipeline.inspect.write_inspection", lambda seen, folder: len(seen.names))
    weights = shutil.copytree(vit_file.parent, tmp_path / "weights")
    split = ncdbench.make_splits(photos, out=tmp_path / "far/away")[0]["path"]
    run = ncdbench.discover(split, "semi-kmeans", k=4, setting="ncd", **small | {"backbone": weights / vit_file.name})[
        "run"
    ]
    monkeypatch.setenv("NCDBENCH_CACHE", str(tmp_path / "emptied"))
    assert ncdbench.inspect(run) == 20

    moved = photos.rename(tmp_path / "renamed")
    with pytest.raises(UserError, match="Say where it is with --root"):
        ncdbench.inspect(run)
    assert ncdbench.inspect(run, root=moved) == 20
    shutil.rmtree(weights)
    with pytest.raises(UserError, match="with --backbone"):
        ncdbench.inspect(run, root=moved)
    assert ncdbench.inspect(run, root=moved, backbone=vit_file) == 20


@pytest.mark.parametrize("in_the_way", ["cache", "cache/readable.sqlite"])
def test_a_cache_that_cannot_be_used_is_named(photos, small, tmp_path, monkeypatch, in_the_way):
    (tmp_path / in_the_way).parent.mkdir(exist_ok=True)
    (tmp_path / in_the_way).write_text("torn" * 200)
    monkeypatch.setenv("NCDBENCH_CACHE", str(tmp_path / "cache"))
    with pytest.raises(UserError, match="NCDBENCH_CACHE"):
        ncdbench.discover(photos, **small)
