import socket
import threading
from contextlib import contextmanager

import av
import httpx
import pytest
import uvicorn

import mmovar
from mmovar.server.app import make_app
from mmovar.video import write_video
from tests.predicting import blotches, predictor_of
from tests.tiny import small_checkpoint


@pytest.fixture(scope='session')
def simva(tmp_path_factory):
    return small_checkpoint('simva/custom', tmp_path_factory.mktemp('simva') / 'simva.pth')


@pytest.fixture(scope='session')
def footage(tmp_path_factory):
    """An MP4 whose name is markup, and an AVI, which no browser plays. Each lasts 6 seconds."""
    folder = tmp_path_factory.mktemp('footage')
    write_video(folder / '<img src=x>.mp4', blotches(6).repeat(10, axis=0), 10)
    with av.open(folder / 'old.avi', 'w') as container:
        stream = container.add_stream('mpeg4', 10, width=32, height=24)
        for frame in blotches(6, seed=1).repeat(10, axis=0):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, 'rgb24')))
        container.mux(stream.encode(None))
    return sorted(folder.iterdir())


@pytest.fixture(scope='session')
def index(footage, tmp_path_factory):
    folder = tmp_path_factory.mktemp('archive')
    model = small_checkpoint('vifi_clip/k400_zs', folder / 'model.pth')
    mmovar.Archive(folder / 'index', model=model).update(footage)
    return folder / 'index'


@pytest.fixture
def archive(index, tmp_path):
    return mmovar.Archive(index, marks=tmp_path / 'marks')


@pytest.fixture
def serving(simva, tmp_path, monkeypatch):
    """Starts a real server on a free loopback port, with its temporary files in ``tmp_path``."""
    monkeypatch.setattr('tempfile.tempdir', str(tmp_path))

    @contextmanager
    def start(archive=None, fast=False, **settings):
        predictor = predictor_of(simva, fast)
        app = make_app(predictor, archive, most_upload_bytes=10**6, **settings)
        server = uvicorn.Server(uvicorn.Config(app, log_level='warning'))
        with socket.create_server(('127.0.0.1', 0)) as listener:
            url = f'http://127.0.0.1:{listener.getsockname()[1]}'
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                    yield client
            finally:
                server.should_exit = True
                thread.join()

    return start


@pytest.fixture
def client(serving, archive):
    with serving(archive) as client:
        yield client


@pytest.fixture
def gate(monkeypatch):
    """Makes every analysis report progress until it is cancelled, or the gate opens."""
    from mmovar.server import analysis

    opened, analyse = threading.Event(), analysis.analyse

    def held(predictor, upload, asked, report):
        while not opened.wait(0.01):
            report(0.5)
        return analyse(predictor, upload, asked, report)

    monkeypatch.setattr(analysis, 'analyse', held)
    return opened
