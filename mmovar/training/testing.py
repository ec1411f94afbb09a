"""Test a config's model."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mmaction.registry import MODELS
from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.logging import print_log

from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import Checkpoint
from mmovar.checkpoints.recipe import combined
from mmovar.checkpoints.run_folder import Start, tested_checkpoints
from mmovar.checkpoints.xclip import open_checkpoint, xclip_place
from mmovar.config.recognizers import is_open_vocabulary
from mmovar.errors import InputError
from mmovar.models.encoders.names import at_revision
from mmovar.training.engine.checkpoint_hook import refuse_changes, refuse_untrained
from mmovar.training.engine.data_parallel import unwrapped
from mmovar.training.metrics import OpenVocabMetric
from mmovar.training.metrics.dump import Dump
from mmovar.training.metrics.result_file import write_results
from mmovar.training.runners import awaiting_checkpoint, build_runner


class _Tested(NamedTuple):
    paths: list[Path]
    description: ModelDescription
    checkpoint: Checkpoint | None = None
    changes: Sequence[str] = ()
    warnings: Sequence[str] = ()


def run_test(
    config: Config,
    checkpoints: Sequence[str | Path] = (),
    dump: str | None = None,
    other_settings: bool = False,
) -> dict[str, float]:
    """Test the average of the checkpoints, and write ``results.json`` into the work directory.

    A run's folder stands for the checkpoints that the config's recipe tests. Settings that are not
    the checkpoint's are refused, unless ``other_settings`` allows them, here or in the config.
    """
    if dump and not dump.endswith(('.pkl', '.pickle')):
        raise InputError(f'--dump writes a pickle, so {dump} must end in .pkl.')
    named = checkpoints or [*filter(None, [config.get('load_from')])]
    paths, description, checkpoint, changes, warnings = _tested(config, named, other_settings)
    start = Start(None if description.encoder else str(paths[0]), False)
    runner = build_runner(config, description, start, deferred=bool(checkpoint), suffix='_tested')
    for warning in warnings:
        runner.logger.warning(warning)
    if checkpoint:
        unwrapped(runner.model).load_state_dict(checkpoint.weights)
    metrics = runner.test_evaluator.metrics
    if dump:
        metrics.append(Dump(dump))
        metrics[-1].dataset_meta = runner.test_evaluator.dataset_meta
    figures = runner.test()
    ours = [metric for metric in metrics if isinstance(metric, OpenVocabMetric)]
    if ours and is_main_process():
        write_results(
            Path(runner.work_dir),
            figures,
            ours[0],
            checkpoints=[str(path) for path in paths],
            beta=checkpoint.description.beta if checkpoint else None,
            seed=checkpoint.meta.get('seed') if checkpoint else runner.seed,
            as_published=config.get('as_published'),
            training_list_sha256=checkpoint.meta.get('list_sha256') if checkpoint else None,
            changed_since_training=changes,
            config_file=config.filename,
            config=runner.cfg.to_dict(),
        )
        tested = ', '.join(map(str, paths)) or 'the pre-trained model'
        runner.logger.info(f'Tested {tested}. The results are in {runner.work_dir}.')
    return figures


def tested_model(config: Config, checkpoints: Sequence[str | Path]) -> Any:
    """Return the recognizer that :func:`run_test` would test, on the CPU."""
    _, description, checkpoint, _, warnings = _tested(config, checkpoints)
    for warning in warnings:
        print_log(warning, 'current', logging.WARNING)
    if checkpoint:
        model = MODELS.build(awaiting_checkpoint(description))
        model.load_state_dict(checkpoint.weights)
    else:
        refuse_untrained(model := MODELS.build(config.model), description)
    return model


def _tested(config: Config, named: Sequence[str | Path], other_settings: bool = False) -> _Tested:
    recipe = config.get('test_weights', {})
    first, beta = recipe.get('average_from'), recipe.get('beta')
    paths = [
        path
        for each in map(Path, named)
        for path in ([each] if xclip_place(each) else tested_checkpoints(each, first))
    ]
    is_ours = is_open_vocabulary(config.model)
    if not is_ours and (len(paths) != 1 or beta not in (None, 1)):
        raise InputError('A stock recognizer is tested with exactly one checkpoint, as it is.')
    if not (is_ours and paths):
        return _Tested(paths, ModelDescription.of(config))
    stored = [open_checkpoint(path) for path in paths]
    clip = stored[-1].description.encoder_at(config.model.clip)
    checkpoint = combined(stored, beta, at_revision(clip.weights, clip.revision))
    description = checkpoint.description.for_testing(config)
    changes = checkpoint.description.changes_in(description)
    if not other_settings:
        refuse_changes(changes, config)
    warnings = [f'The checkpoint was trained with other settings: {change}' for change in changes]
    if len(stored) > 1 or checkpoint.description.beta != stored[0].description.beta:
        share = '' if beta is None else f' --beta {beta}'
        warnings.append(
            'No file holds the weights that are tested. For other commands, write them: '
            f'mmovar average {" ".join(map(str, paths))}{share} -o model.pth'
        )
    return _Tested(paths, description, checkpoint, changes, warnings)
