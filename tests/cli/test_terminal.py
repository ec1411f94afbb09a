import os
import signal
import subprocess
import sys

import pytest

from mmovar.cli import terminal


def test_progress_off_a_terminal_is_a_plain_line_now_and_then(capsys, monkeypatch):
    monkeypatch.setattr(terminal, 'monotonic', iter(range(0, 1000, 4)).__next__)
    with terminal.progress('Encoding videos', 2000) as show:
        for done in range(1, 8):
            show(done / 2000)
    assert capsys.readouterr() == (
        '',
        'Encoding videos: 3 of 2,000, 2:13:08 left\nEncoding videos: 6 of 2,000, 2:12:56 left\n',
    )


@pytest.mark.parametrize(
    'write',
    ["print_bars(out, 'a.mp4', [('run', 1)])", "print('{}', file=out)", "note('warning: this')"],
)
def test_a_reader_that_leaves_early_is_no_failure(write):
    script = (
        'from mmovar.cli import doctor, main\nfrom mmovar.cli.terminal import *\n'
        f'def run(arguments):\n    with results_stream() as out: {write}\n'
        "doctor.run = run\nsys.exit(main(['doctor']))"
    )
    reading, writing = os.pipe()
    os.close(reading)
    status = subprocess.call([sys.executable, '-c', script], stdout=writing, stderr=writing)
    os.close(writing)
    assert status == 128 + signal.SIGPIPE
