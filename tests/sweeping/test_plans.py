"""What a plan expands to, and which plans are refused."""

import csv
import re
from pathlib import Path

import pytest

import ncdbench
from ncdbench.errors import UserError
from ncdbench.records.variants import VARIANTS
from ncdbench.sweeping.catalogue import shipped
from ncdbench.sweeping.grid import expand
from ncdbench.sweeping.job import Opener
from ncdbench.sweeping.plan import read_plan

AKT = 'data = "digits"\nmethods = ["ours-akt"]\n'


def jobs_of(plan, **overrides):
    return expand(read_plan(plan, overrides))


def test_blocks_inherit_and_run_seed_by_seed(write_plan):
    plan = write_plan("""
        data = ["digits"]
        seeds = [7, 3]
        set.lr = 0.5
        [[grid]]
        methods = ["uno", "iic", "uno"]
        [[grid]]
        methods = "ours-akt"
        labelled_fraction = [0.2, 0.4]
        set.beta = 1
        [[grid]]
        methods = "iic"
    """)
    one_seed = [
        ("uno", None, {"lr": 0.5}),
        ("iic", None, {"lr": 0.5}),
        ("ours-akt", 0.2, {"lr": 0.5, "beta": 1}),
        ("ours-akt", 0.4, {"lr": 0.5, "beta": 1}),
    ]
    jobs = jobs_of(plan)
    assert [job.options.seed for job in jobs] == [7] * 4 + [3] * 4
    assert [(job.method, job.options.labelled_fraction, job.options.set) for job in jobs] == one_seed * 2


def test_variants_are_the_papers_or_the_plans_own(write_plan):
    plan = write_plan(f"""{AKT}
        set.beta = [0.2, 0.3]
        [variants]
        default = {{}}
        baseline = {{}}
        Strong = {{ beta = 2, adapter-layers = 2 }}
    """)
    assert [(job.variant, job.options.set) for job in jobs_of(plan)] == [
        (None, {"beta": 0.2}),
        (None, {"beta": 0.3}),
        ("baseline", {"beta": 0}),
        ("Strong", {"beta": 2, "adapter_layers": 2}),
    ]
    assert [job.variant for job in jobs_of(plan, variants=["strong"])] == ["Strong"]


def test_overrides_replace_the_values_of_every_block(write_plan):
    plan = write_plan('methods = "uno"\n[[grid]]\ndata = "cub"\nseed = 4\n[[grid]]\ndata = "cars"\nepochs = 9')
    jobs = jobs_of(plan, data=["digits"], seeds=[1, 2], epochs=3)
    assert [(job.data, job.options.seed, job.options.epochs) for job in jobs] == [
        ("digits", 1, 3),
        ("digits", 2, 3),
    ]


def test_paths_start_at_the_plan_but_those_of_options_do_not(write_plan, tmp_path, monkeypatch):
    text = 'data = ["photos", "cub"]\nmethods = "uno"\nknown = "known.txt"\nbackbone = "w.pth"\nroot = "../sets"'
    write_plan(text, "study/plan.toml")
    (tmp_path / "study/photos").mkdir()
    (tmp_path / "study/cub").mkdir()
    (tmp_path / "study/known.txt").touch()
    monkeypatch.chdir(tmp_path)
    own, benchmark = jobs_of("study/plan.toml")
    paths = own.data, own.options.known, own.options.backbone, own.options.root, own.options.out
    expected = "study/photos", "study/known.txt", "study/w.pth", "study/../sets", "study/runs"
    assert list(map(Path, paths)) == list(map(Path, expected))
    assert benchmark.data == "cub"
    assert jobs_of("study/plan.toml", out="here")[0].options.out == "here"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_plan_typed_on_windows_is_the_same_plan(tmp_path, encoding):
    clean, typed = tmp_path / "clean.toml", tmp_path / "typed.toml"
    clean.write_text(f'{AKT}settings = ["gcd"]\npretrain_epochs = 2\nseeds = [1]')
    text = '# café\nData = "Digits"\nmethod = "Ours-AKT "\nsetting = "GCD"\npretrain-epochs = "2"\nseed = 1'
    typed.write_text(text, encoding, newline="\r\n")
    assert jobs_of(typed) == jobs_of(clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (AKT + "seds = [0]", "Did you mean 'seeds'"),
        (AKT + "[[grid]]\n[[grid]]\nvews = 2", "grid 2: Unknown key 'vews'. Did you mean 'views'"),
        (AKT + "[[grid]]\n[[grid]]\nmethods = ['unoo']", "grid 2: Unknown method 'unoo'. Did you mean 'uno'"),
        (AKT + "variants = ['basline']", "Did you mean 'baseline'"),
        (AKT + "[variants.strong]", "Unknown variant of ours-akt 'strong'"),
        (AKT + "set.betta = 1", "Did you mean 'beta'"),
        (AKT + "set.beta = [1, -1]", "beta cannot be -1"),
        (AKT + "[set]\nlr = 1\nseeds = [0]", "Move that line above [set]"),
        (AKT + "set = ['lr=1']", "set must be a table"),
        (AKT + "seeds = 3", "could be a seed or a count"),
        (AKT + "seeds = []", "empty list"),
        (AKT + "seeds = [-1]", "between 0 and"),
        (AKT + "epochs = true", "epochs cannot be true"),
        (AKT + "method = 'uno'", "the same key"),
        (AKT + "known = 0.5", 'a share such as "50%"'),
        (AKT + "labelled_fraction = [0.5, 50]", "at most 1"),
        (AKT + "settings = ['gcd', 'gdc']", "Unknown setting"),
        (AKT + "k = 'many'", "k takes a number"),
        (AKT + "k = 12\nestimator = 'brent'", "estimator needs"),
        (AKT + "backbone = 'dinov2-smal'", "Did you mean 'dinov2-small'"),
        (AKT + "slurm.partion = 'gpu'", "Did you mean 'partition'"),
        (AKT + "slurm.time = '4:00:00'", "counts minutes"),
        (AKT + f"seeds = {[*range(200)]}\nepochs = {[*range(200)]}", "40,000 runs, and the limit is 10,000"),
        ("data = ['digits', 'cubb']\nmethods = 'uno'", "Did you mean 'cub'"),
        ("methods = 'uno'", "No data is named"),
        ("data = digits", "not TOML: Invalid value (at line 4"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_runs(write_plan, tmp_path, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        ncdbench.sweep(write_plan(text))
    assert not (tmp_path / "runs").exists()


def test_plans_are_listed_and_found_by_name():
    listed = ncdbench.list_names("plans")
    names = [entry["name"] for entry in listed]
    assert all(entry["description"] for entry in listed)
    assert names.index("akt-table2") < names.index("akt-table10")
    with pytest.raises(UserError, match="Did you mean 'akt-table4'"):
        ncdbench.sweep("akt-tabel4")
    with pytest.raises(UserError, match="missing.toml is not a file"):
        ncdbench.sweep("missing.toml")


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_plan_is_valid_on_small_data(name):
    assert {job.data for job in jobs_of(name, data="digits", preset="quick")} == {"digits"}


def test_the_shipped_plans_cover_every_published_figure():
    lines = (Path(ncdbench.__file__).parent / "reporting/published.csv").read_text("utf-8").splitlines()
    aliases = {"ablation-base": "", "estimated-k": "", "baseline-estimated-k": "baseline"}
    figures = list(csv.DictReader(line for line in lines if not line.startswith("#")))
    plans = {name: jobs_of(name) for name in {f"{row['paper']}-table{row['table']}" for row in figures}}
    assert len(plans) == 17
    for row in figures:
        name = f"{row['paper']}-table{row['table']}"
        variant = aliases.get(row["variant"], row["variant"]).replace("adapter-branch", "joint-model")
        wanted = (
            row["dataset"],
            row["setting"],
            row["method"],
            VARIANTS[row["method"]][variant] if variant else {},
        )
        assert wanted in [(job.data, job.setting, job.method, job.options.set) for job in plans[name]], name


def test_shares_follow_the_data():
    opener = Opener(download=False)
    known = [job for job in jobs_of("akt-figure7", data="digits", seeds=[0]) if job.options.known and job.variant]
    assert [len(opener.open(job).inputs.dataset.known_classes) for job in known] == [1, 2, 3, 4, 5]
    given = [job for job in jobs_of("akt-table7", data="digits", seeds=[0]) if job.k != "auto" and job.variant]
    assert [opener.open(job).count for job in given] == [12, 12, 11]
    assert [round(float(job.k[:-1]) * true / 100) for job, true in zip(given, (200, 196, 100), strict=True)] == [
        231,
        230,
        108,
    ]
