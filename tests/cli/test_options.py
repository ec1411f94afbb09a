from argparse import Namespace

import pytest

from mmovar.cli.options import cfg_options


@pytest.mark.parametrize(
    ('key', 'text', 'value'),
    [
        ('data_root', 'my videos, part (2)', 'my videos, part (2)'),
        ('data_root', '2024', '2024'),
        ('load_from', 'None', None),
        ('a.classes', '[high five, sit  down ]', ['high five', 'sit  down']),
        ('a.classes', 'my labels.txt', 'my labels.txt'),
        ('prompts.templates', 'a video of {name}.', 'a video of {name}.'),
        ('layers', '(1, 2)', (1, 2)),
        ('lr', '1e-3', 0.001),
        ('flip', 'False', False),
    ],
)
def test_an_option_is_read_as_it_was_typed(key, text, value):
    assert cfg_options(Namespace(cfg_options=[f'{key}={text}'])) == {key: value}
