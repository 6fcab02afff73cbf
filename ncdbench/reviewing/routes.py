"""What the page reads, and what it asks to be done."""

import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from fastapi import FastAPI, HTTPException, Response
from pydantic import BaseModel

from ncdbench.clustering.screening import doubtful_labels
from ncdbench.curation.suggest import worth_asking
from ncdbench.data.decode import UnreadableImage
from ncdbench.data.labels_file import JUNK
from ncdbench.reviewing.session import Session

SIDES = {"thumbnail": 320, "photo": 2560}
QUESTIONS = 24


class Action(BaseModel):
    group: str = ""
    name: str = ""
    photos: list[int] = []


class Json(Response):
    """In ASCII, since a file's name may be in no encoding."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


def add_views(app: FastAPI, session: Session, base: str) -> None:
    album = session.album

    def listing(photos: Any, **more: Any) -> Json:
        photos = np.asarray(photos, int)
        return Json({"photos": photos.tolist(), "checked": session.board.checked[photos].astype(int).tolist(), **more})

    @app.get(base + "/api/overview")
    def overview() -> Json:
        about = {"title": album.run.result.data, "labels": str(album.labels_path)}
        return Json(session.current().overview() | about | {"version": session.version, "undo": len(session.history)})

    @app.get(base + "/api/status")
    def status() -> Json:
        if not session.step:
            session.current()
        return Json({"version": session.version, "step": session.step})

    @app.get(base + "/api/group")
    def group(name: str) -> Json:
        board = session.current()
        return listing(board.members.get(name, []), nearest=name in board.members and board.nearest_known(name))

    @app.get(base + "/api/questions")
    def questions() -> Json:
        board = session.current()
        photos = worth_asking(album, QUESTIONS, np.zeros(len(board.names), bool))
        return listing(photos, names=board.names[photos].tolist())

    @app.get(base + "/api/flagged")
    def flagged() -> Json:
        board = session.current()
        reasons = np.where(board.checked | (board.names == JUNK), "", album.flags).astype(object)
        labelled = np.flatnonzero(board.labelled & album.embedded & (board.names != JUNK))
        classes, codes = np.unique(board.names[labelled], return_inverse=True)
        doubted, better = doubtful_labels(album.frozen[labelled], torch.from_numpy(codes))
        reasons[labelled[doubted]] = [f"perhaps {name}" for name in classes[better]]
        photos = sorted(np.flatnonzero(reasons != ""), key=reasons.__getitem__)
        return listing(photos, names=board.names[photos].tolist(), notes=reasons[photos].tolist())

    @app.get(base + "/api/pairs")
    def pairs() -> Json:
        return Json({"pairs": session.current().pairs()})

    @app.get(base + "/api/about/{photo}")
    def about(photo: int) -> Json:
        return Json({"image": album.image(known(photo)), "name": session.board.names[photo]})

    @app.get(base + "/picture/{size}/{photo}")
    def picture(size: str, photo: int) -> Response:
        """A photo is asked for by its number, so no path from outside is ever opened."""
        if size not in SIDES:
            raise HTTPException(404)
        try:
            image = album.images.open(int(album.rows[known(photo)]), SIDES[size])
        except UnreadableImage as error:
            raise HTTPException(404) from error
        image.thumbnail((SIDES[size], SIDES[size]))
        image.save(content := io.BytesIO(), "JPEG", quality=88)
        return Response(
            content.getvalue(), headers={"Cache-Control": "private, max-age=86400"}, media_type="image/jpeg"
        )

    def known(photo: int) -> int:
        if not 0 <= photo < len(album.rows):
            raise HTTPException(404)
        return photo


def add_actions(app: FastAPI, session: Session, base: str) -> None:
    actions: dict[str, Callable[[Action], object]] = {
        "name": lambda asked: session.name(asked.group, asked.name),
        "label": lambda asked: session.label(asked.photos, asked.name),
        "split": lambda asked: session.split(asked.group),
        "undo": lambda _: session.undo(),
        "update": lambda _: session.update(),
    }

    @app.post(base + "/api/{action}")
    def act(action: str, asked: Action) -> Json:
        if action not in actions:
            raise HTTPException(404)
        return Json({"answer": actions[action](asked)})
