"""Test a config's model."""

from collections.abc import Sequence
from pathlib import Path

from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.evaluator import DumpResults

from mmovar.apis.runners import build_runner, expect_checkpoint, is_open_vocabulary
from mmovar.checkpoints.averaging import average, ensemble
from mmovar.checkpoints.changed_settings import changed_settings
from mmovar.checkpoints.files import Checkpoint, describe, read_checkpoint
from mmovar.checkpoints.run_folder import BEST_CHECKPOINT, epoch_checkpoints, last_checkpoint
from mmovar.engine.data_parallel import unwrapped
from mmovar.errors import InputError, WeightsError
from mmovar.evaluation import OpenVocabMetric
from mmovar.evaluation.result_file import write_results


def evaluate(
    config: Config, checkpoints: Sequence[str | Path] = (), dump: str | None = None
) -> dict[str, float]:
    """Test the average of the checkpoints, and write ``results.json`` into the work directory.

    A run's folder stands for the checkpoints that the config's recipe tests.
    """
    if dump and not dump.endswith(('.pkl', '.pickle')):
        raise InputError(f'--dump writes a pickle, so {dump} must end in .pkl.')
    if unknown := config.get('test_weights', {}).keys() - {'average_from', 'beta'}:
        raise InputError(f'test_weights takes average_from and beta, not {", ".join(unknown)}.')
    named = checkpoints or filter(None, [config.get('load_from')])
    paths = [path for each in named for path in recipe_checkpoints(config, Path(each))]
    checkpoint = None
    if not is_open_vocabulary(config):
        if len(paths) != 1:
            raise InputError('A stock recognizer is tested with exactly one checkpoint.')
        config.load_from = str(paths[0])
    elif paths:
        config.load_from = None
        checkpoint = final_weights(config, paths)
    config.resume = False
    config_file = config.filename
    if config_file:
        # The runner saves its config under this name, and mustn't replace the training's.
        vars(config)['_filename'] = f'{Path(config_file).stem}_tested.py'
    runner = build_runner(config)
    changes = []
    if checkpoint:
        changes = changed_settings(checkpoint['mmovar'], describe(config, unwrapped(runner.model)))
        for change in changes:
            runner.logger.warning(f'The checkpoint was trained with other settings: {change}')
        unwrapped(runner.model).load_state_dict(checkpoint['state_dict'])
    metrics = runner.test_evaluator.metrics
    if dump:
        metrics.append(DumpResults(dump))
    figures = runner.test()
    ours = [metric for metric in metrics if isinstance(metric, OpenVocabMetric)]
    if ours and is_main_process():
        write_results(
            Path(runner.work_dir),
            figures,
            ours[0],
            checkpoints=[str(path) for path in paths],
            beta=checkpoint['mmovar']['beta'] if checkpoint else None,
            seed=checkpoint['meta'].get('seed') if checkpoint else runner.seed,
            as_published=config.get('as_published'),
            training_list_sha256=checkpoint['meta'].get('list_sha256') if checkpoint else None,
            changed_since_training=changes,
            config_file=config_file,
            config=config.to_dict(),
        )
    return figures


def final_weights(config: Config, paths: Sequence[Path]) -> Checkpoint:
    """Average the checkpoints, mix them with CLIP if the config says so, and ready the config."""
    checkpoint = average([read_checkpoint(path) for path in paths])
    expect_checkpoint(config, checkpoint)
    beta, mixed = config.get('test_weights', {}).get('beta'), checkpoint['mmovar']['beta']
    if beta in (None, 1, mixed):
        return checkpoint
    if mixed is not None:
        raise InputError(
            f'The checkpoint is already mixed with CLIP at beta={mixed}. Test it with --beta 1.'
        )
    return ensemble(checkpoint, beta, config.model.clip.get('weights'))


def recipe_checkpoints(config: Config, path: Path) -> list[Path]:
    """Return a file itself, or a run's last checkpoint, its best, or those to average."""
    if not path.is_dir():
        return [path]
    last, epochs = last_checkpoint(path), epoch_checkpoints(path)
    if last is None:
        raise WeightsError(f'{path} holds no finished run. Name a checkpoint file.')
    meta = read_checkpoint(last)['meta']
    planned = meta.get('max_epochs', 0)
    if meta['epoch'] < planned:
        raise WeightsError(
            f'The run in {path} has finished {meta["epoch"]} of {planned} '
            'epochs. Continue it with --resume, or name a checkpoint file.'
        )
    if (path / BEST_CHECKPOINT).is_file():
        return [path / BEST_CHECKPOINT]
    first = config.get('test_weights', {}).get('average_from') or meta['epoch']
    wanted = range(min(first, meta['epoch']), meta['epoch'] + 1)
    if missing := [epoch for epoch in wanted if epoch not in epochs]:
        raise WeightsError(f'{path} lacks epoch_{missing[0]}.pth, which the recipe averages.')
    return [epochs[epoch] for epoch in wanted]
