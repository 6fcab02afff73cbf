"""The collection as other tools read it. Each function takes the exported rows and gives its files' texts."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import pandas as pd


def fiftyone(table: pd.DataFrame) -> dict[str, str]:
    """FiftyOneImageClassificationDataset, which finds a picture in data/ by its name without the suffix."""
    labels = {
        row["file"].removeprefix("data/").rpartition(".")[0]: {
            "label": row["name"],
            "confidence": None if pd.isna(row["confidence"]) else row["confidence"],
            "attributes": {key: row[key] for key in ("image", "source", "flag")},
        }
        for row in table.to_dict("records")
    }
    return {"labels.json": json.dumps({"classes": sorted(set(table["name"])), "labels": labels}, indent=1)}


def label_studio(table: pd.DataFrame) -> dict[str, str]:
    """Tasks in which the user's names are annotations and the model's are predictions, and their interface."""
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name="image", value="$image")
    choices = ElementTree.SubElement(view, "Choices", name="label", toName="image", choice="single")
    for name in sorted(set(table["name"])):
        # Label Studio takes a $ in a value for a field of the task. An alias is what it stores, and is plain text.
        alias = {"alias": name} if "$" in name else {}
        ElementTree.SubElement(choices, "Choice", {"value": name.replace("$", "\N{FULLWIDTH DOLLAR SIGN}"), **alias})
    ElementTree.indent(view)
    tasks = [_task(row) for row in table.to_dict("records")]
    return {"tasks.json": json.dumps(tasks, indent=1), "interface.xml": ElementTree.tostring(view, "unicode") + "\n"}


def label_studio_steps(folder: Path) -> str:
    """Label Studio serves a file only from a project's storage, which must lie inside its root, and not be the root."""
    return (
        "To see the pictures in Label Studio:\n"
        "  1. Start it with these two environment variables:\n"
        "       LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true\n"
        f"       LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={folder}\n"
        "  2. Create a project, and paste interface.xml as the code of its labeling interface.\n"
        "  3. Under Settings > Cloud Storage, add a source storage of the type Local files. Save it without syncing.\n"
        f"     Its path is {folder / 'data'}\n"
        "  4. Import tasks.json."
    )


def _task(row: dict[Any, Any]) -> dict[str, Any]:
    address = f"/data/local-files/?d={quote(row['file'])}"
    data = {"image": address, "original": row["image"], "flag": row["flag"]}
    result = [{"from_name": "label", "to_name": "image", "type": "choices", "value": {"choices": [row["name"]]}}]
    if row["source"] == "user":
        return {"data": data, "annotations": [{"result": result}]}
    score = {} if pd.isna(row["confidence"]) else {"score": row["confidence"]}
    return {"data": data, "predictions": [{"model_version": "ncdbench", "result": result, **score}]}
