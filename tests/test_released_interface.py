"""Programs written against release 6f92890 keep working. `released/snapshot.py` took `released/interface-1.json`."""

import inspect
import json
from importlib import import_module
from pathlib import Path

import pytest

import ncdbench
from tests.released import snapshot

RELEASED = json.loads((Path(__file__).parent / "released" / "interface-1.json").read_text())

# Runs whose defaults have been corrected since, and which therefore get a new folder.
GREEDY = ["ours-akt", "rs+", "ncl", "semi-kmeans", "gcd", "simgcd", "orca", "opencon", "dccl"]
CORRECTED = {f"{method} quick": {"greedy_start": False} for method in GREEDY}
for method in ("uno", "iic", "crkd", "comex", "ours-class"):
    CORRECTED[f"{method} quick"] = {"greedy_start": False, "mlp_start": "random"}
CORRECTED |= {f"{method} paper": {"weight_norm": False} for method in ("simgcd", "ours-akt")}
for method in ("gcd", "simgcd", "dccl"):
    CORRECTED.setdefault(f"{method} paper", {})["dino_start"] = False
for preset in ("paper", "quick"):
    CORRECTED[f"refine {preset}"] = {"size_power": 1, "trained": False, "screened": False}
    CORRECTED.setdefault(f"ours-class {preset}", {})["instance_over_tau"] = True


def accepts(thing, released):
    """Whether every call that the released parameters allowed still binds, and means the same."""
    positional, _, keywords = (part.split() for part in released.partition("*"))
    now = snapshot.parameters(thing)
    if [word.rstrip("=") for word in now[: len(positional)]] != [word.rstrip("=") for word in positional]:
        return False
    if now == positional + ["*"] * bool(keywords) + keywords:
        return True
    words = positional + keywords
    try:
        inspect.signature(thing).bind(**{word.rstrip("="): None for word in words})
        inspect.signature(thing).bind(**{word: None for word in words if not word.endswith("=")})
    except TypeError:
        return False
    except ValueError:  # a class whose constructor is built in
        return not words
    return True


def test_the_check_of_signatures_can_fail():
    assert accepts(lambda a, b=1, c=2, *, d=3: None, "a b= * d=")
    assert not accepts(lambda b, a: None, "a b")
    assert not accepts(lambda a, b: None, "a b=")
    assert not accepts(lambda a, new: None, "a")
    assert not accepts(lambda a: None, "a * d=")


def test_every_function_and_class_is_where_it_was_and_takes_what_it_took():
    broken = []
    for place, parameters in RELEASED["names"].items():
        module, name = place.split(":")
        thing = getattr(import_module(module), name, None)
        if thing is None or not accepts(thing, parameters):
            broken.append(f"{place}({parameters})")
    assert not broken


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_commands_function_keeps_its_keywords_and_their_defaults(name):
    now = inspect.signature(getattr(ncdbench, name)).parameters
    assert {key: repr(now[key].default) for key in RELEASED["commands"][name]} == RELEASED["commands"][name]


def test_every_flag_is_still_there():
    now = snapshot.flags()
    assert {name: set(flags.split()) - set(now[name].split()) for name, flags in RELEASED["flags"].items()} == {
        name: set() for name in RELEASED["flags"]
    }


@pytest.mark.parametrize("run", RELEASED["runs"])
def test_a_run_keeps_its_folder_unless_it_was_corrected(run):
    released = RELEASED["runs"][run]
    now = snapshot.run_of(*run.split())
    assert (now.folder.name == released["folder"]) == (run not in CORRECTED)
    if run in CORRECTED:  # its old values still lead to the old folder
        values = {key: value for key, value in json.loads(released["config"]).items() if "epochs" not in key}
        again = snapshot.run_of(*run.split(), set=values | CORRECTED[run])
        assert again.folder.name == released["folder"]
