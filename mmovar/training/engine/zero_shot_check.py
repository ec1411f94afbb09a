"""Say whether a run did better than no training."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner, autocast
from scipy.stats import binomtest

from mmovar.checkpoints.files import read_checkpoint
from mmovar.checkpoints.run_folder import BEST_CHECKPOINT
from mmovar.checkpoints.xclip import xclip_place
from mmovar.errors import InputError, WeightsError
from mmovar.models.recognizers import OpenVocabRecognizer
from mmovar.training.engine.checkpoint_hook import CheckpointHook
from mmovar.training.engine.data_parallel import unwrapped

_MAIN_FIGURES = ('top1', 'hm')


class ZeroShotCheckHook(Hook):
    """Validate the encoders that a run starts from by their global cosine, and compare at the end.

    They are read afresh from their source, so a resumed run has the same figure to beat.
    """

    priority = 'LOWEST'

    def __init__(self) -> None:
        self._figure: str | None = None
        self._zero_shot = 0.0
        self._last: float | None = None

    def before_train(self, runner: Runner) -> None:
        if not runner.val_loop or not isinstance(unwrapped(runner.model), OpenVocabRecognizer):
            return
        runner.logger.info(f'Validating {_rival(runner)}, which this run must beat.')
        try:
            with torch.random.fork_rng(devices=[]):  # The run draws what it would without this.
                figures = _validate(runner, zero_shot_model(runner))
        except (InputError, WeightsError) as error:
            runner.logger.warning(f"This run can't be compared with {_rival(runner)}: {error}")
            return
        # A benchmark's summary comes after its subsets' figures.
        main = [name for name in figures if name.rpartition('/')[2] in _MAIN_FIGURES]
        self._figure = next(filter(figures.__contains__, [_save_best(runner), *main[::-1]]), None)
        if self._figure:
            self._zero_shot = figures[self._figure]
            runner.logger.info(f'Its {self._figure} is {self._zero_shot:.4g}.')

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        if self._figure and metrics:
            self._last = metrics[self._figure]

    def after_train(self, runner: Runner) -> None:
        if self._last is None or runner.rank != 0:
            return
        kept, score = 'the last epoch', self._last
        best = Path(runner.work_dir, BEST_CHECKPOINT)
        if self._figure == _save_best(runner) and best.is_file():
            kept, score = str(best), read_checkpoint(best).meta['score']
        comparison = (
            f'On the {len(runner.val_dataloader.dataset)} validation videos, {self._figure} is '
            f'{score:.4g} for {kept}, and {self._zero_shot:.4g} with no training.'
        )
        videos = len(runner.val_dataloader.dataset)
        least = binomtest(round(np.clip(score / 100, 0, 1) * videos), videos).proportion_ci().low
        if 100 * least > self._zero_shot:
            runner.logger.info(f'Training beat {_rival(runner)}. {comparison}')
        elif score > self._zero_shot:
            runner.logger.warning(
                f'Too few videos tell whether training beat {_rival(runner)}. {comparison}'
            )
        else:
            runner.logger.warning(
                f'Training did not beat {_rival(runner)}. {comparison} Use that model '
                f'(--model {_starting_weights(runner)}), or fit it with `mmovar adapt`.'
            )


def _rival(runner: Runner) -> str:
    is_pretrained = _starting_weights(runner) == str(unwrapped(runner.model).clip.weights)
    return 'the zero-shot model' if is_pretrained else 'the encoders that it started from'


def _starting_weights(runner: Runner) -> str:
    loaded = None if runner.cfg.get('resume') else runner.cfg.get('load_from')
    named = loaded or runner.cfg.get('start_from')
    return str(named if named and not xclip_place(named) else unwrapped(runner.model).clip.weights)


def zero_shot_model(runner: Runner) -> OpenVocabRecognizer:
    """Build the frozen encoders that the run starts from, on its device."""
    trained = unwrapped(runner.model)
    model = OpenVocabRecognizer(
        clip=dict(architecture=trained.clip.architecture, weights=_starting_weights(runner)),
        backbone=dict(type='mmovar.CLIPBackbone', frozen=True),
        text_encoder=dict(type='mmovar.CLIPTextEncoder', frozen=True),
        head=dict(type='mmovar.CosineHead'),
        data_preprocessor=trained.preprocessing,
    )
    return model.to(next(trained.parameters()).device).eval()


@torch.no_grad()
def _validate(runner: Runner, model: OpenVocabRecognizer) -> dict[str, float]:
    """The loop's own ``run`` would call the hooks, which would log and save this as the run's."""
    loop: Any = runner.val_loop
    evaluator = runner.build_evaluator(runner.cfg.val_evaluator)
    evaluator.dataset_meta = loop.evaluator.dataset_meta
    for batch in loop.dataloader:
        with autocast(enabled=loop.fp16):
            evaluator.process(model.val_step(batch), batch)
    return evaluator.evaluate(len(loop.dataloader.dataset))


def _save_best(runner: Runner) -> str | None:
    return next((hook.save_best for hook in runner.hooks if isinstance(hook, CheckpointHook)), None)
