import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mmovar.catalog.benchmarks.facts import StandardList
from mmovar.errors import InputError
from mmovar.research.preparation import download as prepare_download
from mmovar.research.preparation.download import standard_list_file

CONTENT = b'a.avi 0\n' * 100
STANDARD = StandardList('datasets_splits/val.txt', sha256(CONTENT).hexdigest())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, body = self.server.answer
        self.send_response(status)
        self.send_header('Content-Length', str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(('127.0.0.1', 0), Handler) as server:
        server.requests, server.answer = [], (200, CONTENT)
        monkeypatch.setenv('no_proxy', '127.0.0.1')
        monkeypatch.setattr(prepare_download, 'SOURCE', f'http://127.0.0.1:{server.server_port}')
        monkeypatch.setattr(prepare_download, 'user_cache_path', lambda name: tmp_path)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_list_is_fetched_once_unless_the_cache_is_damaged(server):
    path = standard_list_file(STANDARD, None)
    assert standard_list_file(STANDARD, None).read_bytes() == CONTENT
    assert server.requests == ['/datasets_splits/val.txt']
    path.write_bytes(b'damaged')
    assert standard_list_file(STANDARD, None).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ('status', 'body', 'message'),
    [
        (200, CONTENT[:400], 'broke off halfway'),
        (200, CONTENT.upper(), 'wrong SHA-256'),
        (404, CONTENT, 'failed .*404'),
    ],
    ids=['halfway', 'checksum', 'absent'],
)
def test_a_failure_keeps_nothing_and_a_retry_works(server, tmp_path, status, body, message):
    server.answer = status, body
    with pytest.raises(InputError, match=f'{message}.* --lists DIR'):
        standard_list_file(STANDARD, None)
    assert not any(tmp_path.iterdir())
    server.answer = 200, CONTENT
    assert standard_list_file(STANDARD, None).read_bytes() == CONTENT
