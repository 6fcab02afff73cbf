"""What the page and its server send to each other."""

import json
from typing import Annotated, Any, Literal

from fastapi import Response
from pydantic import Base64Bytes, BaseModel, Field

LARGEST_WINDOW = 1000  # photos described at once: more than any screen holds
Natural = Annotated[int, Field(ge=0, lt=2**31)]


class Json(Response):
    """In ASCII, since a file's name may be in no encoding."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


class FromTab(BaseModel):
    tab: str = Field(default="", max_length=64)
    seen: Natural | None = None  # the collection's version that the tab has drawn


class Sought(BaseModel, frozen=True):
    """One of the three. `picture` is the key of an upload."""

    words: str = Field(default="", max_length=2000)
    photo: Natural | None = None
    picture: str = ""


class Upload(FromTab):
    key: str = Field(min_length=1, max_length=64)
    content: Base64Bytes


class Place(BaseModel):
    """What a tab looks at."""

    view: Literal["group", "all", "new", "flagged", "junk", "questions", "audit", "pairs"] = "group"
    group: str = ""
    text: str = ""
    show: str = "all"
    where: dict[str, str | tuple[float | str | None, float | str | None]] = {}
    order: str = "typical"
    stacks: bool = True  # whether a burst is one tile
    sought: Sought | None = None  # with it, only the photos that fit best are shown, in that order


class Spot(BaseModel):
    """Where the tab was among the photos of a place."""

    listing: int | None = None
    steady: bool = False  # whether the photos of that listing keep their order
    cursor: Natural = 0
    photo: Natural | None = None  # to put the cursor on
    selected: list[Natural] = []
    start: Natural = 0
    count: int = Field(default=100, ge=0, le=LARGEST_WINDOW)


class Look(FromTab):
    place: Place = Place()
    spot: Spot = Spot()
    otherwise: str = ""  # the group to show if nothing is left of the one asked for


class Action(FromTab):
    photos: list[Natural] = []
    photo: Natural = 0
    group: str = ""
    name: str = ""
    merge: bool = False
    count: Natural | None = None


class Export(FromTab):
    to: str = Field(pattern=r"^[^\x00-\x1f]*$")
    kind: str = "links"
