from mmovar.cli import terminal


def test_progress_off_a_terminal_is_a_plain_line_now_and_then(capsys, monkeypatch):
    monkeypatch.setattr(terminal, 'monotonic', iter(range(0, 1000, 4)).__next__)
    with terminal.progress('Encoding videos', 2000) as show:
        for done in range(1, 8):
            show(done)
    assert capsys.readouterr() == (
        '',
        'Encoding videos: 3 of 2,000, 2:13:08 left\nEncoding videos: 6 of 2,000, 2:12:56 left\n',
    )
