"""Writes down what a release offers: `python tests/released/snapshot.py FILE.json`, with that release imported."""

import importlib
import inspect
import json
import pkgutil
import sys
from dataclasses import fields
from pathlib import Path

import typer

import ncdbench
from ncdbench.cli import app
from ncdbench.plugins import METHODS
from ncdbench.runs.discover import Run
from ncdbench.runs.options import RunOptions


def parameters(thing):
    """Each parameter as `name`, or `name=default`, in order. A `*` stands before those that need their keyword."""
    try:
        listed = inspect.signature(thing).parameters.values()
    except ValueError:  # a class whose constructor is built in
        return []
    words = []
    for each in listed:
        if each.kind is each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            words.append(each.name if each.default is each.empty else f"{each.name}=")
    return words


def names():
    """The functions and classes that each module outside the command line defines."""
    found = {}
    for module in pkgutil.walk_packages(ncdbench.__path__, "ncdbench."):
        if not module.name.startswith(("ncdbench.cli", "ncdbench.__main__")):
            for name, thing in vars(importlib.import_module(module.name)).items():
                is_own = getattr(thing, "__module__", None) == module.name and not name.startswith("_")
                if is_own and (inspect.isfunction(thing) or inspect.isclass(thing)):
                    found[f"{module.name}:{name}"] = " ".join(parameters(thing))
    return found


def commands():
    """The package's own functions, with the options that they pass on."""
    found = {}
    for name in ncdbench.__all__:
        if inspect.isfunction(function := getattr(ncdbench, name)):
            listed = inspect.signature(function).parameters.values()
            found[name] = {each.name: repr(each.default) for each in listed if each.default is not each.empty}
            if name in ("discover", "pretrain", "estimate_k"):
                usual = RunOptions()
                found[name] |= {
                    each.name: repr(getattr(usual, each.name)) for each in fields(usual) if each.name != "set"
                }
    return found


def flags():
    listed = typer.main.get_command(app).commands
    return {
        name: " ".join(sorted(flag for each in command.params for flag in each.opts + each.secondary_opts))
        for name, command in listed.items()
    }


def run_of(method, preset, **options):
    """A run that needs no download, and whose backbone has weights and a trunk."""
    backbone = Path(__file__).parent / "format-1" / "vit.safetensors"
    values = {"precision": "fp32"} | options.pop("set", {})
    return Run("digits", method, RunOptions(preset=preset, backbone=backbone, device="cpu", set=values, **options))


def runs():
    found = {}
    for entry in METHODS.listing():
        for preset in ("paper", "quick"):
            run = run_of(entry["name"], preset)
            found[f"{entry['name']} {preset}"] = {"folder": run.folder.name, "config": json.dumps(run.config.flat())}
    return found


if __name__ == "__main__":
    snapshot = {"names": names(), "commands": commands(), "flags": flags(), "runs": runs()}
    Path(sys.argv[1]).write_text(json.dumps(snapshot, indent=1) + "\n")
