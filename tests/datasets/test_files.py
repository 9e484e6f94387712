"""Downloads, from servers on the loopback address."""

import hashlib
import pickle
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import trustme

from dgi import DGIError, datasets
from dgi.datasets import files, planetoid

HASHES = {"part": hashlib.sha256(b"right").hexdigest()}


@pytest.fixture
def server(monkeypatch, tmp_path):
    """An HTTPS server whose certificate is trusted through `REQUESTS_CA_BUNDLE`."""
    state = SimpleNamespace(body=b"right", status=200, requests=0, cache=tmp_path / "cache")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(state.body)))
            self.end_headers()
            self.wfile.write(state.body)

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "authority.pem"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("DGI_DATA", str(tmp_path))
    monkeypatch.setattr(files.platformdirs, "user_cache_path", lambda *_, **__: state.cache)
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.socket = context.wrap_socket(http.socket, server_side=True)
        state.url = f"https://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield state
        http.shutdown()


def test_a_file_is_downloaded_once_and_again_if_the_cache_is_damaged(server):
    for _ in range(2):
        assert files.fetch("Toy/raw", server.url, HASHES) == {"part": b"right"}
    assert server.requests == 1
    (server.cache / "Toy/raw/part").write_bytes(b"rig")
    assert files.fetch("Toy/raw", server.url, HASHES) == {"part": b"right"}


def test_a_download_with_the_wrong_hash_is_discarded(server):
    server.body = b"wrong"
    with pytest.raises(DGIError, match="SHA-256"):
        files.fetch("Toy/raw", server.url, HASHES)
    assert not [path for path in server.cache.rglob("*") if path.is_file()]


def test_an_untrusted_certificate_is_refused(server, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "authority.pem")
    with pytest.raises(DGIError, match="SSLError"):
        files.fetch("Toy/raw", server.url, HASHES)
    assert server.requests == 0


def test_a_failed_download_says_what_to_put_where(server, tmp_path):
    server.status = 404
    with pytest.raises(DGIError, match="get part from") as error:
        files.fetch("Toy/raw", server.url, HASHES)
    assert str(error.value).endswith(str(tmp_path / "Toy" / "raw"))


def test_the_data_folder_comes_first(server, tmp_path):
    (tmp_path / "Toy/raw").mkdir(parents=True)
    (tmp_path / "Toy/raw/part").write_bytes(b"right")
    assert files.fetch("Toy/raw", server.url, HASHES) == {"part": b"right"}
    assert server.requests == 0


@pytest.mark.parametrize("local", [True, False])
def test_nothing_is_unpickled_before_its_hash_matches(local, server, tmp_path, monkeypatch):
    monkeypatch.setattr(planetoid, "URL", server.url)
    monkeypatch.setattr(planetoid, "_Unpickler", lambda *_, **__: pytest.fail("unpickled"))
    server.body = pickle.dumps([])
    if local:
        (tmp_path / "Cora/raw").mkdir(parents=True)
        (tmp_path / "Cora/raw/ind.cora.allx").write_bytes(server.body)
    with pytest.raises(DGIError, match=r"ind\.cora\.allx does not have .* SHA-256"):
        datasets.load("cora")


def test_a_file_with_no_pinned_hash_is_taken_as_it_is(server):
    assert files.fetch("Toy/raw", server.url, {"deep/part": ""}) == {"part": b"right"}
