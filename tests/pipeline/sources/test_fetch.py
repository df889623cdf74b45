import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pipeline.errors import UserError
from pipeline.params.schema import Source
from pipeline.sources.fetch import fetch_source
from pipeline.utils.files import list_files

FILES = {"top/recordings/a.wav": b"aaa", "top/recordings/deep/b.wav": b"bbb", "top/README": b"text"}


def tarball(files=FILES, link=None):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
        if link:
            member = tarfile.TarInfo(link)
            member.type, member.linkname = tarfile.SYMTYPE, "../elsewhere"
            tar.addfile(member)
    return content.getvalue()


def zipped(files=FILES):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        replies = self.server.replies
        status, body, promised = replies[min(self.server.n_requests, len(replies) - 1)]
        self.server.n_requests += 1
        self.send_response(status)
        self.send_header("Content-Length", str(promised))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def whole(body):
    return 200, body, len(body)


@pytest.fixture
def server(here, monkeypatch):
    monkeypatch.delenv("DSML_MIRROR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pipeline.sources.download.FIRST_PAUSE_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def fetch(server, *replies, name="data.tar.gz", **settings):
    server.replies, server.n_requests = replies, 0
    source = Source(url=f"http://127.0.0.1:{server.server_port}/{name}", **settings)
    return fetch_source("clips", source, Path("raw/clips"))


def test_the_digest_is_of_the_kept_files_not_of_the_archive(server):
    digest = fetch(server, whole(tarball()), include=["recordings/*.wav"])
    assert list_files(Path("raw/clips")) == ["recordings/a.wav"]
    other = zipped({"new/recordings/a.wav": b"aaa", "new/more": b"", "__MACOSX/new/._more": b""})
    assert (
        fetch(server, whole(other), name="d.zip", include=["recordings/*.wav"], digest=digest)
        == digest
    )


def test_a_single_file_keeps_its_name(server):
    fetch(server, whole(b"a,b"), name="my%20table.csv?raw=1")
    assert Path("raw/clips/my table.csv").read_bytes() == b"a,b"


def test_passing_faults_are_retried(server):
    fetch(server, (503, b"", 0), (200, b"cut", 999), whole(tarball()))
    assert (server.n_requests, len(list_files(Path("raw/clips")))) == (3, 3)


@pytest.mark.parametrize(
    ("reply", "settings", "message", "n_requests"),
    [
        ((404, b"", 0), {}, "answered 404.*DSML_MIRROR", 1),
        ((200, b"cut", 999), {}, "cut off.*clips.tar.gz", 4),
        (whole(b"<html>"), {}, "damaged or no archive", 1),
        (whole(tarball()[:-40]), {}, "cut off", 1),
        (whole(tarball()), {"digest": "sha256:" + "0" * 64}, "digest sha256:.*but sha256:000", 1),
        (whole(tarball()), {"include": ["*.flac"]}, "matches nothing", 1),
        (whole(tarball()), {"max_gb": 5e-9}, "Raise max_gb", 1),
        (whole(tarball({"top/../../escaped": b"x"})), {}, "outside its folder", 1),
        (whole(zipped({"..\\escaped": b"x"})), {}, "outside its folder", 1),
        (whole(tarball(link="top/link")), {}, "is a link", 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_leaves_nothing_behind(server, here, reply, settings, message, n_requests):
    with pytest.raises(UserError, match=message):
        fetch(server, reply, **settings)
    assert server.n_requests == n_requests
    assert list(here.rglob("*")) == [here / "raw"]


def test_without_a_network_the_mirror_serves(server, here, monkeypatch):
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match="cannot be reached"):
        fetch(server)
    (here / "clips.tar.gz").write_bytes(tarball())
    monkeypatch.setenv("DSML_MIRROR", str(here))
    fetch(server)
    assert Path("raw/clips/README").read_bytes() == b"text"


@pytest.mark.parametrize(("sample", "n_pairs"), [("glyphs", 16), ("voices", 9)])
def test_the_samples_are_the_same_every_time(here, sample, n_pairs):
    first, second = (
        fetch_source("s", Source(generate=sample, per_pair=1), here / name) for name in "ab"
    )
    assert first == second
    assert len(list_files(here / "a")) == n_pairs


@pytest.mark.parametrize("name", ["v1.0", "download.php", "latest"])
def test_an_archive_is_known_by_its_content_where_the_address_has_no_type(server, name):
    fetch(server, whole(zipped()), name=name, include=["README"])
    assert list_files(Path("raw/clips")) == ["README"]


def test_zip_names_in_undeclared_encodings(server):
    plain = zipped({"??koda/1.txt": b"1", "Audi/1.txt": b"2"})
    fetch(server, whole(plain.replace(b"??koda", "Škoda".encode())), name="a.zip")
    assert list_files(Path("raw/clips")) == ["Audi/1.txt", "Škoda/1.txt"]
    with pytest.warns(UserWarning, match="look garbled"):
        fetch(server, whole(plain.replace(b"??koda", "楷koda".encode("gbk"))), name="a.zip")


def test_select_may_return_whole_paths_but_must_keep_a_file(server):
    Path("choice.py").write_text(
        "def clips(folder):\n    return folder.glob('*/*.wav')\n"
        "def typo(folder):\n    return ['a.wav']\n"
    )
    fetch(server, whole(tarball()), select="choice:clips")
    with pytest.raises(UserError, match="keeps no file"):
        fetch(server, whole(tarball()), select="choice:typo")
    assert list_files(Path("raw/clips")) == ["recordings/a.wav"]
