import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from ncdbench.data.download import Archive


@pytest.fixture
def touch(tmp_path):
    """Makes empty files: listing a data set opens no picture."""

    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return make


@pytest.fixture
def meta():
    folder = Path(__file__).parents[2].parent / "shared/data/meta"
    if not folder.is_dir():
        pytest.skip("needs the benchmarks' metadata")
    return folder


@pytest.fixture
def serve(tmp_path_factory, monkeypatch):
    """Serves tar archives from loopback; `serve.asked` lists the requests, and `most_bytes` breaks each off."""
    folder = tmp_path_factory.mktemp("served")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            publish.asked.append(self.path)
            if not publish.most_bytes:
                return super().do_GET()
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * publish.resumes
            rest = (folder / self.path[1:]).read_bytes()[start:]
            self.send_response(416 if not rest else 206 if start else 200)
            self.send_header("Content-Length", str(len(rest)))
            self.end_headers()
            return self.wfile.write(rest[: publish.most_bytes])

        def log_message(self, *_):
            pass

    def publish(name, members, size=1000):
        with tarfile.open(folder / name, "w:gz") as tar:
            for member, content in members.items():
                info = tarfile.TarInfo(member)
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
        md5 = hashlib.md5((folder / name).read_bytes()).hexdigest()
        return Archive(f"http://127.0.0.1:{server.server_port}/{name}", size, (md5,))

    publish.asked, publish.folder, publish.most_bytes, publish.resumes = [], folder, None, True
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield publish
        server.shutdown()
