"""Brings the pages that lie outside docs/ into the MkDocs site, with links that work there."""

import posixpath
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
OUTSIDE = {
    "README.md": "index.md",
    "leaderboards/README.md": "leaderboards.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
}


def on_files(files: Any, config: Any) -> Any:
    for source, page in OUTSIDE.items():
        files.append(File.generated(config, page, abs_src_path=str(ROOT / source)))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    folder = Path(page.file.abs_src_path).parent.relative_to(ROOT).as_posix()

    def relinked(link: re.Match[str]) -> str:
        text, target = link[1], posixpath.normpath(f"{folder}/{link[2]}")
        if target not in OUTSIDE and not target.startswith("docs/") and (ROOT / target).exists():
            return f"{text} (`{target}`)"  # a file of the repository, which the site lacks
        return f"[{text}]({OUTSIDE.get(target, target.removeprefix('docs/'))}{link[3] or ''})"

    return re.sub(r"\[([^\]]*)\]\(([\w./-]+)(#[\w-]+)?\)", relinked, markdown)
