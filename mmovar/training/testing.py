"""Test a config's model."""

from collections.abc import Sequence
from pathlib import Path

from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.evaluator import DumpResults

from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.recipe import combined
from mmovar.checkpoints.run_folder import Start, tested_checkpoints
from mmovar.checkpoints.xclip import open_checkpoint, xclip_place
from mmovar.config.recognizers import is_open_vocabulary
from mmovar.errors import InputError
from mmovar.training.engine.data_parallel import unwrapped
from mmovar.training.metrics import OpenVocabMetric
from mmovar.training.metrics.result_file import write_results
from mmovar.training.runners import build_runner


def run_test(
    config: Config,
    checkpoints: Sequence[str | Path] = (),
    dump: str | None = None,
    other_settings: bool = False,
) -> dict[str, float]:
    """Test the average of the checkpoints, and write ``results.json`` into the work directory.

    A run's folder stands for the checkpoints that the config's recipe tests. Settings that are not
    the checkpoint's are refused, unless ``other_settings`` allows them.
    """
    if dump and not dump.endswith(('.pkl', '.pickle')):
        raise InputError(f'--dump writes a pickle, so {dump} must end in .pkl.')
    recipe = config.get('test_weights', {})
    named = map(Path, checkpoints or filter(None, [config.get('load_from')]))
    first = recipe.get('average_from')
    paths = [
        path
        for each in named
        for path in ([each] if xclip_place(each) else tested_checkpoints(each, first))
    ]
    checkpoint, start = None, Start(None, False)
    if not is_open_vocabulary(config.model):
        if len(paths) != 1:
            raise InputError('A stock recognizer is tested with exactly one checkpoint.')
        start = Start(str(paths[0]), False)
    elif paths:
        stored = [open_checkpoint(path) for path in paths]
        clip = stored[-1].description.encoder_at(config.model.clip).weights
        checkpoint = combined(stored, recipe.get('beta'), clip)
    description = (
        checkpoint.description.for_testing(config) if checkpoint else ModelDescription.of(config)
    )
    changes = checkpoint.description.changes_in(description) if checkpoint else []
    if changes and not other_settings:
        raise InputError(
            f'The checkpoint was made with other settings: {"; ".join(changes[:3])}. Give the '
            'config that its run saved, or its options. If this is meant, add --other-settings.'
        )
    runner = build_runner(config, description, start, deferred=bool(checkpoint), suffix='_tested')
    if checkpoint:
        if len(stored) > 1 or checkpoint.description.beta != stored[0].description.beta:
            share = f' --beta {recipe["beta"]}' if recipe.get('beta') is not None else ''
            runner.logger.warning(
                'No file holds the weights that are tested. For other commands, write them: '
                f'mmovar average {" ".join(map(str, paths))}{share} -o model.pth'
            )
        for change in changes:
            runner.logger.warning(f'The checkpoint was trained with other settings: {change}')
        unwrapped(runner.model).load_state_dict(checkpoint.weights)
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
