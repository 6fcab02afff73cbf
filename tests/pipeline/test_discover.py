import json
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from safetensors.torch import load_file

import ncdbench
from ncdbench import TrainingError, UserError
from ncdbench.clustering.estimation import Estimate
from ncdbench.models.networks import cifar_resnet18
from ncdbench.records.variants import VARIANTS, variant_name
from tests.helpers import prepared

CUB_LISTS = Path(__file__).parents[3] / "shared/data/meta/cub"


def with_set(options, **values):
    return options | {"set": options["set"] | values}


def test_a_runs_files(colours, small, predictions):
    result = ncdbench.discover(colours, "uno", **small)
    folder, table = Path(result["run"]), predictions(result)
    assert folder.parent == small["out"] / "colours" and folder.name.startswith("uno-")
    assert json.loads((folder / "result.json").read_text()) == result
    assert (result["setting"], result["adapted"], result["k"]["source"]) == ("ncd", False, "true")
    assert {"task-aware/acc", "task-aware/nmi", "task-agnostic/all"} < result["metrics"].keys()
    assert list(table) == ["image", "cluster", "name", "confidence", "flag"]
    assert list(table["image"]) == [f"train/{name}/{i:03d}.png" for name in "def" for i in range(8)]
    assert list(table["name"]) == [f"novel-{cluster - 3:03d}" for cluster in table["cluster"]]
    trained = [name for name in load_file(folder / "weights.safetensors") if name.startswith("encoder.")]
    assert trained and all(name.startswith("encoder.block.") for name in trained)


def test_the_seed_changes_the_training_and_never_the_split(colours, small, outcome):
    first, second = (ncdbench.discover(colours, "ours-akt", seed=seed, **small) for seed in (0, 1))
    assert first["digests"] == second["digests"] and first["run"] != second["run"]
    assert outcome(first)["weights.safetensors"] != outcome(second)["weights.safetensors"]


def test_finished_work_is_not_repeated(colours, small, capsys):
    pretrained = ncdbench.pretrain(colours, method="uno", **small)
    first = ncdbench.discover(colours, "uno", **small)
    ncdbench.discover(colours, "iic", **small)
    assert list(small["out"].glob("*/pretrain-*")) == [Path(pretrained["run"])]
    assert ncdbench.discover(colours, "UNO", k=6, **with_set(small, heads="2")) == first
    assert "Already finished" in capsys.readouterr().err


@pytest.mark.parametrize("length", ["epochs", "pretrain_epochs"])
def test_a_method_without_epochs_joins_the_table_of_each_length(colours, small, length):
    for value in (3, None):
        result = ncdbench.discover(colours, "semi-kmeans", **small | {length: value})
        assert result["recipe"][length] == value


def test_fresh_views_repeat_with_the_seed(colours, small, outcome, tmp_path):
    small |= {"views": "fresh", "epochs": 1}
    first, second = (ncdbench.discover(colours, "simgcd", **small | {"out": tmp_path / out}) for out in "ab")
    assert outcome(first) == outcome(second) and first["metrics"]["gcd/all"] == 1


@pytest.mark.parametrize("method", ["uno", "gcd", "dccl"])
def test_a_loss_that_is_not_finite_stops_the_run(colours, small, method):
    with pytest.raises(TrainingError, match="not finite in epoch 1"):
        ncdbench.discover(colours, method, **with_set(small, lr=1e30, backbone_lr=1e30, batch_size=8))
    assert not list(small["out"].rglob("result.json"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ours_akt"}, "Did you mean 'ours-akt'"),
        ({"data": "cifar100-minni"}, "Did you mean 'cifar100-mini'"),
        ({"backbone": "dino-vitb"}, "Did you mean 'dino-vitb16'"),
        ({"estimator": "brnt"}, "Did you mean 'brent'"),
        ({"preset": "quik"}, "Did you mean 'quick'"),
        ({"device": "cpus"}, "Did you mean 'cpu'"),
        ({"set": {"bta": 1}}, "Did you mean 'beta'"),
        ({"set": {"beta": "much"}, "data": "cub"}, "beta cannot be 'much'"),  # before the data is looked for
        ({"set": {"lr": "-1"}}, "lr cannot be -1"),
        ({"set": {"small_views": 2}}, "trained whole"),
        ({"epochs": -1}, "epochs cannot be -1"),
        ({"views": -1}, "--views takes"),
        ({"views": 0}, "several views"),
        ({"k": "some"}, "--k takes"),
        ({"k": 2}, "at least 3"),
        ({"k": 3, "setting": "ncd"}, "at least 4"),
        ({"k": 99}, "--k 39 or less"),
        ({"k": 6, "estimator": "brent"}, "--k auto"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(colours, small, options, message):
    with pytest.raises(UserError, match=message):
        ncdbench.discover(**small | {"data": colours, "method": "ours-akt"} | options)
    assert not small["out"].exists()


@pytest.mark.parametrize(("k", "accuracy"), [(4, 1 / 3), (5, 2 / 3), (6, 1), (27, 3 / 24)])
def test_a_given_count_is_recorded_and_scored(colours, small, predictions, k, accuracy):
    result = ncdbench.discover(colours, "kmeans", setting="ncd", k=k, **small)
    assert (result["k"]["classes"], result["k"]["source"]) == (k, "true" if k == 6 else "given")
    assert predictions(result)["cluster"].nunique() == k - 3
    assert result["metrics"]["task-aware/acc"] == pytest.approx(accuracy)


def test_k_auto_reuses_the_estimate(colours, small):
    estimate = ncdbench.estimate_k(colours, estimator="brent", setting="ncd", **small)
    result = ncdbench.discover(colours, "uno", k="auto", estimator="brent", **small)
    assert (result["k"]["source"], result["k"]["classes"]) == ("estimated", estimate["classes"])
    assert estimate["novel"] == estimate["classes"] - 3
    (folder,) = small["out"].glob("*/estimate-*")
    assert estimate["classes"] in pd.read_csv(folder / "curve.csv")["k"].tolist()
    assert Image.open(folder / "curve.png").format == "PNG"


@pytest.mark.parametrize(("found", "sides"), [(8, ["lower"]), (12, []), (16, ["upper"])])
def test_an_estimate_on_a_bound_is_flagged(colours, small, capsys, monkeypatch, found, sides):
    monkeypatch.setattr("ncdbench.clustering.brent.brent", lambda problem: Estimate(found, {found: 1.0}))
    ncdbench.estimate_k(colours, estimator="brent", min_k=8, max_k=16, **small)
    assert re.findall(r"sits on the (\w+) bound", capsys.readouterr().err) == sides


def test_brent_on_pretrained_features_warns_when_the_classes_exceed_its_bound(colours, small, capsys):
    record = ncdbench.estimate_k(colours, estimator="brent", features="pretrained", max_k=4, **small)
    assert (record["classes"], record["features"]) == (4, "pretrained")
    assert list(small["out"].glob("*/pretrain-*")) and "Raise --max-k" in capsys.readouterr().err


@pytest.mark.parametrize(("bounds", "message"), [({"min_k": 2}, "at least 3"), ({"max_k": 2}, "No count")])
def test_impossible_bounds(colours, small, bounds, message):
    with pytest.raises(UserError, match=message):
        ncdbench.estimate_k(colours, **bounds, **small)


def test_validation_leaves_the_novel_classes_out(colours, small, predictions):
    result = ncdbench.discover(colours, "uno", validate=True, **small)
    (held_out,) = set(predictions(result)["image"].str.split("/").str[1])
    assert held_out in "abc" and result["validation"] and result["k"]["classes"] == 3
    assert result["split"]["counts"] == {"labelled": 16, "unlabelled": 8, "test": 0}
    assert not [name for name in result["metrics"] if name.startswith("task-agnostic")]


def test_validation_reads_the_data_once(colours, small, capsys):
    ncdbench.discover(colours, "kmeans", validate=True, **small)
    assert " ".join(capsys.readouterr().err.split()).count("are taken to be classes") == 1


@pytest.mark.parametrize("method", VARIANTS)
def test_every_published_row_is_a_run_of_its_own(colours, small, method):
    small |= {"set": {}, "setting": "gcd"}
    rows = {name: values for name, values in VARIANTS[method].items() if values} | {"": {}}
    runs = {name: prepared(colours, method, **with_set(small, **values)) for name, values in rows.items()}
    assert [variant_name(method, run.config.overrides) for run in runs.values()] == list(rows)
    assert len({run.folder.path for run in runs.values()}) == len(rows)


@pytest.mark.parametrize("variant", ["baseline", "frozen-clustering", "joint-model-0-layers", "kl-loss"])
def test_ablations_run_and_open_again(colours, small, variant):
    result = ncdbench.discover(colours, "ours-akt", **with_set(small, **VARIANTS["ours-akt"][variant]))
    assert ("adapter/all" in result["metrics"]) == variant.startswith("joint")
    assert ("pretrain_epochs" in result["config"]) == (variant != "baseline")
    assert set(ncdbench.predict(result["run"], colours / "test/a")["name"]) == {"a"}


@pytest.mark.skipif(not CUB_LISTS.is_dir(), reason="needs the benchmarks' metadata")
def test_cub_in_its_official_layout(colours, small, tmp_path, predictions):
    folder = shutil.copytree(CUB_LISTS, tmp_path / "cub/CUB_200_2011", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    stand_ins = [shutil.copy(path, tmp_path / f"{i}.png") for i, path in enumerate(colours.rglob("*.png"))]
    for number, name in enumerate((folder / "images.txt").read_text().split()[1::2]):
        (folder / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        os.link(stand_ins[number % len(stand_ins)], folder / "images" / name)
    result = ncdbench.discover("cub", "ours-akt", root=tmp_path, **small | {"set": {}, "epochs": 1})
    assert result["split"]["counts"] == {"labelled": 1498, "unlabelled": 4496, "test": 5794}
    assert (result["recipe"]["preset"], result["k"]["classes"], result["paper_recipe"]) == (
        "paper",
        200,
        False,
    )
    assert len(predictions(result)) == 4496 and 0 < result["metrics"]["gcd/all"] < 0.2


@pytest.mark.parametrize("method", ["iic", "comex", "rs+"])
def test_the_resnet_recipes_take_a_step(paint, tmp_path, small, method):
    values = {"pretrain_rotation_epochs": 1} if method == "rs+" else {"hidden": 32}
    small |= {"backbone": "resnet18-cifar", "preset": "paper", "views": None, "image_size": 16, "epochs": 1}
    small |= {"set": values | {"precision": "fp32"}, "pretrain_epochs": int(method == "rs+")}
    data = paint(tmp_path / "data", dict.fromkeys("abcd", 2))
    result = ncdbench.discover(data, method, **small)
    terms = pd.read_csv(Path(result["run"]) / "history.csv").iloc[0]
    assert terms["incremental" if method == "rs+" else "swapped"] > 0
    before, after = (load_file(next(small["out"].glob(f"*/{stage}-*/weights.*"))) for stage in ("pretrain", method))
    moved = {
        name for name, _ in cifar_resnet18().named_parameters(prefix="encoder") if (before[name] != after[name]).any()
    }
    assert "encoder.layer4.1.conv2.weight" in moved
    assert ("encoder.conv1.weight" in moved) == (method != "rs+")
    if method == "iic":
        assert terms["overclustering"] > 0 and result["config"]["small_views"] == 2


@pytest.mark.parametrize(("views", "said"), [(0, "centre views stored in 8 bits"), (2, "2 stored views in 8 bits")])
def test_the_result_says_which_views_were_stored(colours, small, views, said):
    assert said in ncdbench.discover(colours, "kmeans", **small | {"views": views})["approximations"]
