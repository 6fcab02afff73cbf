"""From what the user typed as DATA to a split's definition and the table that it applies to."""

from contextlib import suppress
from pathlib import Path

from ncdbench import files
from ncdbench.data.folders import LAYOUTS, read_folder
from ncdbench.data.manifest import read_manifest
from ncdbench.data.registry import BENCHMARKS, Request, read_benchmark
from ncdbench.data.table import Table
from ncdbench.errors import UserError, unknown
from ncdbench.splitting.definition import (
    DEFAULT_FRACTION,
    Definition,
    check_setting,
    read_definition,
    safe_name,
    shipped_file,
)

MANIFEST_SUFFIXES = {".csv", ".tsv", ".txt"}


def resolve(
    data: str, setting: str | None, default_setting: str, root: Path | None, download: bool
) -> tuple[Definition, Table]:
    """A split file keeps its own setting here; `options.vary` changes it."""
    chosen = check_setting(setting or default_setting)
    if data.lower() in BENCHMARKS:
        return _with_benchmark(_benchmark(data.lower(), chosen, root, download), root, download)
    path = find_path(data, root)
    if path.is_file() and path.suffix.lower() == ".json":
        definition = read_definition(path)
        if definition.dataset:
            return _with_benchmark(definition, root, download)
        return definition, _read_own(_find_source(definition, path, root))
    table = _read_own(path)
    return _default_split(path, table, "gcd" if table.has_pile and not setting else chosen), table


def find_path(data: str, root: Path | None) -> Path:
    if not data.strip():
        raise UserError("DATA is empty. Give a benchmark's name, a split file, a folder or a CSV manifest.")
    for path in (Path(data).expanduser(), files.data_root(root) / data):
        if path.exists():
            return path
    if Path(data).name != data or Path(data).suffix:
        raise UserError(f"{data} does not exist. Give a benchmark's name, a split file, a folder or a CSV manifest.")
    raise unknown("data set", data, BENCHMARKS)


def remember_source(definition: Definition, path: Path) -> None:
    """A split file holds no absolute path, so this machine notes where its images were."""
    files.write_text(_source_note(definition), str(path.absolute()))


def _source_note(definition: Definition) -> Path:
    return files.cache_root() / "sources" / files.digest([definition.source, definition.digest])


def _find_source(definition: Definition, split_file: Path, root: Path | None) -> Path:
    name, data_root = str(definition.source), files.data_root(root)
    remembered = []
    with suppress(FileNotFoundError):
        remembered.append(Path(_source_note(definition).read_text("utf-8", "surrogateescape")))
    beside = split_file.absolute().parent
    nearby = [*remembered, beside / name, beside.parent / name, Path(name), data_root / name]
    given = [] if root is None else [data_root / name]
    # --root may also be the folder itself, under its old name or a new one.
    itself = [] if root is None or Path(name).suffix.lower() in MANIFEST_SUFFIXES else [data_root]
    # A split file may lie inside its data. A run's copy lies in OUT/<name>/, which is named alike but is no data.
    around = [] if (beside / "result.json").exists() else [beside, beside.parent]
    same_name = [path for path in (*itself, *around) if path.resolve().name == name]
    for path in (*given, *(p for p in same_name if p in itself), *nearby, *same_name, *itself):
        if path.exists():
            return path
    raise UserError(f"{split_file} was made from '{name}', which is not beside it. Say where it is with --root.")


def _benchmark(name: str, setting: str, root: Path | None, download: bool) -> Definition:
    if name.startswith("inat21-"):
        from ncdbench.splitting.inat21 import stored_split

        return stored_split(name, setting, Request(files.data_root(root), download))
    return read_definition(shipped_file(name, setting))


def _with_benchmark(definition: Definition, root: Path | None, download: bool) -> tuple[Definition, Table]:
    request = Request(files.data_root(root), download, definition.classes)
    table = read_benchmark(str(definition.dataset), request)
    if definition.made.get("classes_are_ranks"):
        definition = definition.changed(
            known_classes=[table.classes[int(rank)] for rank in definition.known_classes],
            novel_classes=[table.classes[int(rank)] for rank in definition.novel_classes],
            made=definition.made | {"classes_are_ranks": False},
        )
    return definition, table


def _read_own(path: Path) -> Table:
    if path.is_dir():
        return read_folder(path)
    if path.suffix.lower() in MANIFEST_SUFFIXES:
        return read_manifest(path)
    raise UserError(
        f"{path} is neither a split file (.json) nor a manifest (.csv). Save a spreadsheet as CSV, "
        f"or unpack an archive to {LAYOUTS}."
    )


def _default_split(path: Path, table: Table, setting: str) -> Definition:
    if not table.has_pile and len(table.classes) < 2:
        raise UserError(
            f"{path} has one class, '{table.classes[0]}', and no pile. The layouts are {LAYOUTS}. "
            "For a benchmark, give its name as DATA and this folder as --root."
        )
    source = path.resolve().name if path.name in ("", "..") else path.name
    name = safe_name(source if path.is_dir() else path.stem)
    if name.lower() in BENCHMARKS:  # its results must not pass for the benchmark's
        name += "-own"
    known = len(table.classes) if table.has_pile else len(table.classes) // 2
    return Definition(
        name=name,
        base_name=name,
        source=source,
        setting=setting,  # type: ignore[arg-type]
        labelled_fraction=1.0 if table.has_pile else DEFAULT_FRACTION[setting],
        made={"classes": "every labelled class is known" if table.has_pile else "the first half by name is known"},
        known_classes=table.classes[:known],
        novel_classes=table.classes[known:],
    )
