"""Work out the trainings and tests behind a table."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from mmovar.catalog import get_benchmark
from mmovar.catalog.benchmarks.facts import DRAWS
from mmovar.config.loading import load_config, read_config
from mmovar.errors import InputError
from mmovar.research.reproduction.jobs import Data, Job, settings_of
from mmovar.research.reproduction.tables import ALL, Row, Table

# With one of these, the runner would expect the rest of a training set-up from frozen CLIP.
_TRAINING_KEYS = ('train_', 'optim_wrapper', 'param_scheduler')
_OWN_KEYS = {
    'shots': 'Use --shots.',
    'draw': 'Use --draws.',
    'randomness.seed': 'Use --seeds.',
    'work_dir': 'Use --work-dir.',
    'launcher': 'Use --gpus.',
    'as_published': 'Use --as-published.',
    'resume': 'Unfinished runs are always resumed.',
    'load_from': 'Test a checkpoint of your own with mmovar test.',
}


class Option(NamedTuple):
    """One of ``--cfg-options``, as typed and as parsed."""

    key: str
    text: str
    value: Any


@dataclass(frozen=True)
class Request:
    """How to run a table. ``gpus`` is the number of processes."""

    work_dir: Path
    seeds: Sequence[int] = (0,)
    draws: Sequence[int] = DRAWS
    gpus: int = 1
    as_published: str | None = None
    options: Sequence[Option] = ()

    def __post_init__(self) -> None:
        if self.gpus < 1:
            raise InputError(f'--gpus is {self.gpus}. Give 1 or more; 1 also runs on a CPU.')
        if not all(0 <= seed < 2**32 for seed in self.seeds):
            raise InputError('--seeds takes numbers from 0 to 4294967295.')
        for key, _, _ in self.options:
            if key in _OWN_KEYS:
                raise InputError(f"--cfg-options can't set {key} for a table. {_OWN_KEYS[key]}")


# For each row's key, data set and number of shots, the tests whose figures are averaged.
Plan = dict[tuple[str, str, int | None], list[Job]]


def plan(table: Table, request: Request) -> Plan:
    """Return the tests, each with its training. Equal work gets the same folder in any table."""
    cells = dict.fromkeys((c.dataset, c.shots) for c in table.columns if c.dataset != ALL)
    draws = request.draws if table.setting == 'base_to_novel' else [None]
    return {
        (row.key, dataset, shots): list(
            _tests(row, row.config.format(dataset=dataset), dataset, shots, draws, request)
        )
        for row in table.rows
        if row.config
        for dataset, shots in cells
    }


def jobs_in_order(tests: Plan) -> list[Job]:
    """Return each job once. A training is left out when all that tests it is finished."""
    jobs = {}
    for test in (test for cell in tests.values() for test in cell):
        if test.training and not test.is_finished():
            jobs[test.training.folder] = test.training
        jobs[test.folder] = test
    return list(jobs.values())


def _tests(
    row: Row,
    name: str,
    dataset: str,
    shots: int | None,
    draws: Sequence[int | None],
    request: Request,
) -> Iterator[Job]:
    recipe = load_config(name)
    root = request.work_dir
    if request.as_published:
        root /= f'as_published_{request.as_published}'
    shared = [*_options(dict(as_published=request.as_published)), *request.options]
    others = [each for each in recipe.test_dataloader.dataset.benchmarks if each != dataset]
    alone = [Option(f'test_dataloader.dataset.benchmarks.{each}', 'None', None) for each in others]
    test_name = f'test_{dataset}' + (f'_beta{row.beta}' if row.beta else '')

    if not recipe.get('train_dataloader'):
        shared = [option for option in shared if not option.key.startswith(_TRAINING_KEYS)]
    if request.options:
        load_config(name, {option.key: option.value for option in shared})  # This checks them.
    if not recipe.get('train_dataloader'):
        yield _job('test', name, root / name / test_name, [*shared, *alone], request.gpus)
        return
    for draw, seed in product(draws, request.seeds):
        variant = _options(dict(shots=shots, draw=draw, num_frames=row.num_frames))
        folder = root / name / '_'.join([*(f'{o.key}{o.text}' for o in variant), f'seed{seed}'])
        options = [*variant, *shared, Option('randomness.seed', str(seed), seed)]
        training = _job('train', name, folder, options, request.gpus)
        options += [*alone, *_options({'test_weights.beta': row.beta})]
        yield _job('test', name, folder / test_name, options, request.gpus, training)


def _options(settings: Mapping[str, Any]) -> list[Option]:
    return [Option(key, str(value), value) for key, value in settings.items() if value is not None]


def _job(
    tool: str,
    name: str,
    folder: Path,
    options: Sequence[Option],
    gpus: int,
    training: Job | None = None,
) -> Job:
    """Return the job, with the recipe that its folder, or its training's, was begun with."""
    job = _job_with(options, tool, name, folder, gpus, training)
    typed = {option.key for option in options}
    missed = dict.fromkeys([*(training.outdated if training else ()), *job.missed_revisions()])
    if not (outdated := tuple(each for each in missed if each.option not in typed)):
        return job
    undoing = [Option(each.option, str(each.before), each.before) for each in outdated]
    job = _job_with([*options, *undoing], tool, name, folder, gpus, training)
    return replace(job, outdated=outdated)


def _job_with(
    options: Sequence[Option], tool: str, name: str, folder: Path, gpus: int, training: Job | None
) -> Job:
    config = read_config(name, {option.key: option.value for option in options}, check=False)
    command = ['-m', 'mmovar', tool, name, *([str(training.folder)] if training else [])]
    command += ['--work-dir', str(folder)]
    if gpus > 1:
        launcher = ['-m', 'torch.distributed.run', '--standalone', '--local-addr=127.0.0.1']
        command = [*launcher, f'--nproc-per-node={gpus}', *command, '--launcher', 'pytorch']
    if texts := {option.key: option.text for option in options}:
        command += ['--cfg-options', *(f'{key}={text}' for key, text in texts.items())]
    return Job(
        tool=tool,
        config_file=config.filename,
        folder=folder,
        arguments=(sys.executable, *command),
        settings=settings_of(config.to_dict(), tool),
        data=tuple(_data(config, tool)),
        training=training,
    )


def _data(config: Any, tool: str) -> Iterator[Data]:
    if tool == 'train':
        dataset = config.train_dataloader.dataset
        choice = dataset.subset, dataset.get('shots', 16), dataset.get('draw', 1)
        yield Data(dataset.benchmark, str(dataset.data_root), *choice)
        return
    for benchmark, entry in config.test_dataloader.dataset.benchmarks.items():
        if entry:
            for subset in get_benchmark(benchmark).protocol_subsets(entry.protocol):
                yield Data(benchmark, str(entry.data_root), subset)
