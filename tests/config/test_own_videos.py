import json
import re
from pathlib import Path

from mmovar.research.preparation.split import split
from mmovar.training.testing import run_test
from mmovar.training.training import train
from tests.tiny import VOCABULARY, small_config, write_class_folders

PAGE = Path(__file__).parents[2] / 'docs/custom.md'


def test_the_manuals_config_trains_another_method_on_class_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    split(write_class_folders(Path('my_videos'), VOCABULARY.names, videos=3))
    Path('mine.py').write_text(
        re.search(r'`mine.py`:\s+```python(.+?)```', PAGE.read_text(), re.S)[1].lstrip()
    )
    train(small_config('mine.py', work_dir='run'))
    run_test(small_config('mine.py', work_dir='run'), ['run'])
    assert json.loads(Path('run/results.json').read_text())['metrics']['scored'] == 5
    logs = ''.join(path.read_text() for path in Path('run').glob('*/*.log'))
    assert re.search(r'Tested run/epoch_1.pth. The results are in \S+run.', logs)
