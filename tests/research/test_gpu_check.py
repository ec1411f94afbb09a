import json
import os
from pathlib import Path

import pytest

from mmovar.cli import main
from mmovar.research.diagnosis import gpu_check
from mmovar.research.diagnosis.gpu_check import Stage, run_stages, stages
from tests.machines import pretend

QUICK = [Stage('Sound', '--version', 0.5), Stage('Broken', 'no-such-command', 0.5)]


@pytest.fixture
def check(monkeypatch, tmp_path):
    """Run the command with other stages. Return its status, its report and the sizes it chose."""
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '')  # The command sets it.

    def run(chosen):
        sizes = []
        monkeypatch.setattr(gpu_check, 'stages', lambda full: sizes.append(full) or chosen)
        status = main(['gpu-check', '-o', str(tmp_path / 'new/report.md')])
        return status, (tmp_path / 'new/report.md').read_text(), sizes

    return run


def test_a_failure_is_reported_with_its_errors_and_the_rest_still_runs(check):
    status, report, sizes = check(QUICK[::-1])
    assert (status, sizes) == (1, [False])
    assert 'No GPU was checked' in report
    assert '| Broken | FAILED with status 2 |' in report and '| Sound | ok |' in report
    assert '    $ mmovar no-such-command\n' in report and 'invalid choice' in report


def test_a_usable_gpu_is_checked_alone_and_at_full_size(check, monkeypatch, tmp_path):
    pretend(monkeypatch, tmp_path, cards=[(9, 0)] * 2, visible='3,5')
    status, report, sizes = check(QUICK[:1])
    assert (status, sizes, os.environ['CUDA_VISIBLE_DEVICES']) == (0, [True], '3')
    assert 'on one Card' in report


def test_an_unusable_gpu_fails_though_the_cpu_passes(check, monkeypatch, tmp_path):
    pretend(monkeypatch, tmp_path, cards=[(7, 0)], visible='0')
    status, report, sizes = check(QUICK[:1])
    assert (status, sizes) == (1, [False])
    assert 'no kernels for the Card (sm_70)' in report


def test_a_stage_that_overruns_is_stopped():
    late, next_one = run_stages([Stage('Late', 'doctor', 0), QUICK[0]], 600)
    assert (late.verdict, next_one.verdict) == ('OUT OF TIME', 'ok')


def test_the_report_hides_the_home_folder():
    outcome = gpu_check.Outcome(QUICK[0], 'ok', 1, f'File "{Path.home()}/env/torch.py"')
    assert 'File "~/env/torch.py"' in gpu_check.report('', [outcome])


@pytest.mark.parametrize('full_size', [False, True])
def test_every_stage_is_a_command_and_together_they_fit_the_time(full_size, monkeypatch):
    for name in ('doctor', 'benchmark', 'demo'):
        monkeypatch.setattr(f'mmovar.cli.{name}.run', lambda arguments: 0)
    assert {main(stage.command.split()) for stage in stages(full_size)} == {0}
    assert sum(stage.share for stage in stages(full_size)) == pytest.approx(1)


def test_the_memory_stage_reads_what_benchmark_prints(capsys, tmp_path):
    stage = stages(full_size=False)[1]
    assert main(stage.command.split()) == 0
    printed = capsys.readouterr().out
    summary, passed = stage.reading(printed, tmp_path)
    assert passed and 'a batch of 1 in float32 peaks at' in summary
    overfilled = json.loads(printed)
    overfilled['results'][0]['measured'] = None
    assert stage.reading(json.dumps(overfilled), tmp_path)[1] is False


@pytest.mark.parametrize(('score', 'passed'), [(50, False), (99, True)])
def test_a_demo_that_learns_nothing_fails(score, passed, tmp_path):
    (tmp_path / 'demo').mkdir()
    (tmp_path / 'demo/results.json').write_text(json.dumps(dict(simva=dict(base=score))))
    assert stages(full_size=True)[-1].reading('', tmp_path)[1] is passed
