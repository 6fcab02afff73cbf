"""Starting and stopping the review page's server, for this machine alone."""

import asyncio
import html
import secrets
import socket
import webbrowser
from contextlib import suppress
from pathlib import Path
from threading import Thread

import uvicorn

from ncdbench.curation.collection import Collection
from ncdbench.curation.load import collection_of
from ncdbench.curation.suggested_names import prepare_suggestions
from ncdbench.errors import UserError
from ncdbench.records.folder import RunFolder
from ncdbench.reviewing.application import LOOPBACK, application


class Review:
    """A page that is being served at `address`, from a thread of its own, until `stop()` or the program's end."""

    def __init__(self, collection: Collection, port: int = 0) -> None:
        try:
            listener = socket.create_server((LOOPBACK, port))
        except (OSError, OverflowError) as error:
            raise UserError(f"Port {port} cannot be used: {error}. Leave --port out to take a free one.") from error
        port, token = listener.getsockname()[1], secrets.token_urlsafe(16)
        self.collection, self.address = collection, f"http://{LOOPBACK}:{port}/{token}/"
        # Without a `log_config`, uvicorn leaves the calling program's logging as it is.
        config = uvicorn.Config(application(collection, token, port), log_config=None, log_level="warning")
        self._server = uvicorn.Server(config)
        self._thread = Thread(target=self._serve, args=(listener,), name="ncdbench review", daemon=True)
        self._thread.start()

    def _serve(self, listener: socket.socket) -> None:
        with self.collection.saving():
            self._server.run([listener])

    def wait(self) -> None:
        """Returns after Ctrl+C."""
        with suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                self._thread.join(0.5)  # on Windows, Ctrl+C cannot interrupt a wait without a limit

    def stop(self) -> None:
        """Finishes the action in hand, writes the tables and frees the port."""
        self._server.should_exit = True
        self._thread.join()

    def _repr_html_(self) -> str:
        return f'<a href="{html.escape(self.address)}" target="_blank">Open the review page</a>'


def review(
    run: str | Path,
    *,
    labels: str | Path | None = None,
    root: str | Path | None = None,
    port: int = 0,
    browser: bool = True,
) -> Review:
    """Serves the page on the loopback address until it is interrupted. Port 0 takes a free one.

    In a notebook, or any running event loop, it returns at once and serves until the result's `stop()`.
    """
    collection = collection_of(RunFolder.open(run), labels, root, to_work=True)
    if not collection.photos.has_pictures:
        raise UserError("This run was made from features, so it has no pictures to review. `suggest` works on it.")
    # The nouns are at hand, unless the run comes from another machine. The page need not wait for them.
    Thread(target=prepare_suggestions, args=(collection,), daemon=True).start()
    served, waits = Review(collection, port), not _in_event_loop()
    stopping = "Ctrl+C stops." if waits else "The result's stop() ends it."
    print(f"Review at {served.address}\nEvery change is saved to {collection.labels_path}. {stopping}", flush=True)
    if browser:
        webbrowser.open(served.address)
    if waits:
        served.wait()
        served.stop()
    return served


def _in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
