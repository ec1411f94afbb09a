"""Cameras and receivers on loopback."""

import io
import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
from PIL import Image

PASSWORD = 'hunter2hunter'


@contextmanager
def http_server(**methods):
    handler = type(
        'Handler', (BaseHTTPRequestHandler,), dict(log_message=lambda *_: None, **methods)
    )
    with ThreadingHTTPServer(('127.0.0.1', 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f'127.0.0.1:{server.server_port}'
        server.shutdown()


def sending_jpegs(colour_at, seconds):
    def send(request):
        request.send_response(200)
        request.send_header('Content-Type', 'multipart/x-mixed-replace; boundary=frame')
        request.end_headers()
        with suppress(OSError):
            for number in range(5 * seconds):
                Image.new('RGB', (32, 32), colour_at(number / 5)).save(jpeg := io.BytesIO(), 'jpeg')
                head = (
                    f'--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n'
                )
                request.wfile.write(head.encode() + jpeg.getvalue() + b'\r\n')
                time.sleep(0.2)

    return send


def free_port():
    with socket.create_server(('127.0.0.1', 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def rtsp_server(folder, port, colour):
    """Run MediaMTX, with a camera at /cam that shows ``colour()`` and is read with a password."""
    if not (program := shutil.which('mediamtx')):
        pytest.skip('MediaMTX is not on PATH')
    users = [
        dict(user='any', permissions=[dict(action='publish')]),
        {'user': 'admin', 'pass': PASSWORD, 'permissions': [dict(action='read')]},
    ]
    settings = dict.fromkeys(['rtmp', 'hls', 'webrtc', 'srt', 'api', 'metrics', 'playback'], False)
    settings |= dict(rtspAddress=f'127.0.0.1:{port}', rtspTransports=['tcp'], logLevel='error')
    settings |= dict(authInternalUsers=users, paths=dict(cam={}))
    (folder / 'mediamtx.yml').write_text(json.dumps(settings))
    stop = threading.Event()

    def publish():
        while not stop.wait(0.1):
            options = dict(rtsp_transport='tcp')
            with (
                suppress(av.FFmpegError, OSError),
                av.open(f'rtsp://127.0.0.1:{port}/cam', 'w', 'rtsp', options) as camera,
            ):
                stream = camera.add_stream(
                    'libx264', 10, dict(g='5', tune='zerolatency'), width=64, height=48
                )
                while not stop.wait(0.1):
                    picture = np.full((48, 64, 3), colour(), np.uint8)
                    camera.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))

    # Newer releases have this further listener, and older ones refuse its key in the file.
    with subprocess.Popen([program, 'mediamtx.yml'], cwd=folder, env=dict(MTX_MOQ='no')) as server:
        (thread := threading.Thread(target=publish)).start()
        try:
            yield
        finally:
            server.kill()
            stop.set()
            thread.join()
