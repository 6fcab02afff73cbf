"""What cloud drives leave in place of a photo that they have not downloaded."""

import os
from pathlib import Path

# A stub under another name: iCloud before macOS 14, Nextcloud, ownCloud, odrive and Resilio Sync.
STUBS = (".{}.icloud", "{}.nextcloud", "{}.owncloud", "{}.cloud", "{}.rsls", "{}.rslsi")
FOLDER_STUB = ".cloudf"  # odrive's
# A file under its own name that the system fetches when it is read: OneDrive, Dropbox, Google Drive and today's iCloud.
MACOS_DATALESS = 0x40000000
WINDOWS_OFFLINE = 0x1000 | 0x40000 | 0x400000  # offline, recall on open, recall on data access
LFS_POINTER = b"version https://git-lfs"
ADVICE = "choose 'Download Now' or 'Always keep on this device' for the folder"
_STUB_ENDINGS = tuple(stub.partition("{}")[2] for stub in STUBS)


def stands_for(name: str) -> str | None:
    """The name of the file whose stub has this name."""
    if name.endswith(_STUB_ENDINGS):
        for start, _, end in (stub.partition("{}") for stub in STUBS):
            if name.startswith(start) and name.endswith(end):
                return name[len(start) : -len(end)]
    return None


def is_fetched_on_reading(stat: os.stat_result) -> bool:
    flags, attributes = getattr(stat, "st_flags", 0), getattr(stat, "st_file_attributes", 0)
    return bool(flags & MACOS_DATALESS or attributes & WINDOWS_OFFLINE)


def why_absent(path: Path) -> str | None:
    """The reason why a picture cannot be read, if that is that only its placeholder is here."""
    not_downloaded = f"not downloaded from its cloud drive; {ADVICE}"
    try:
        if not path.exists():
            return not_downloaded if any(path.with_name(stub.format(path.name)).exists() for stub in STUBS) else None
        if is_fetched_on_reading(stat := path.stat()):
            return not_downloaded
        if not stat.st_size:
            return f"empty; if it lies in a cloud drive, {ADVICE}"
        with path.open("rb") as file:
            return "not downloaded from Git LFS; run `git lfs pull`" if file.read(64).startswith(LFS_POINTER) else None
    except OSError:
        return None
