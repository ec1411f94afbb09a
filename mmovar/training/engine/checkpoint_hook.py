"""Save checkpoints in mmovar's format, and vet those that the runner loads."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmovar.checkpoints.claim import refuse_earlier_run, sole_training
from mmovar.checkpoints.description import ModelDescription
from mmovar.checkpoints.files import Checkpoint, read_checkpoint
from mmovar.checkpoints.recipe import check_mixable, mix_for_saving, unmix_for_resuming
from mmovar.checkpoints.run_folder import (
    BEST_CHECKPOINT,
    LAST_CHECKPOINT,
    epoch_checkpoints,
    starting_point,
)
from mmovar.datasets import OpenVocabDataset
from mmovar.errors import InputError, TrainingError, WeightsError
from mmovar.models.encoders.names import RANDOM
from mmovar.registry import HOOKS
from mmovar.store.atomic import PARTIAL_PREFIX, replacing
from mmovar.training.engine.data_parallel import unwrapped
from mmovar.training.engine.train_loop import TrainLoop


@HOOKS.register_module()
class CheckpointHook(Hook):
    """Take the place of MMEngine's hook, whose files the safe loader refuses and a kill can ruin.

    Args:
        interval: Save ``epoch_N.pth`` after every this many epochs, and after the last.
        minutes: Also save ``step_N.pth`` within an epoch, this long after the last save.
        max_keep_ckpts: Keep the newest this many of the epochs' files, or with -1, all.
        save_best: Keep the weights that do best on this validation metric in ``best.pth``.

    Attributes:
        description: What the checkpoints say of the model. mmovar's tools hand it over, and under
            any other it is taken from the config.
    """

    priority = 'VERY_LOW'

    def __init__(
        self,
        interval: int = 1,
        minutes: float = 30,
        max_keep_ckpts: int = -1,
        save_best: str | None = None,
    ) -> None:
        self.interval = interval
        self.minutes = minutes
        self.max_keep_ckpts = max_keep_ckpts
        self.save_best = save_best
        self.description: ModelDescription | None = None
        self._best_score = float('-inf')
        self._saved_at = time.monotonic()
        self._loaded: ModelDescription | None = None
        self._trained = False
        self._claim = ExitStack()

    def before_run(self, runner: Runner) -> None:
        runner._load_from = starting_point(runner.work_dir, runner._resume, runner._load_from).path
        if self.description is None:
            if runner.cfg.get('stored_features') is not None:
                raise _not_for_a_plain_runner('stored_features')
            if runner.cfg.get('start_from') and not runner._load_from:
                raise _not_for_a_plain_runner('start_from')
        if runner._load_from:
            read_checkpoint(runner._load_from)  # The runner's own loader would take any file.

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint.setdefault('meta', {}).pop('config', None)  # The runner would execute it.
        if 'mmovar' in checkpoint:
            stored = self._loaded = ModelDescription.from_dict(checkpoint['mmovar'])
            built = self._described(runner)
            stored.check_same_model(built)
            if changes := stored.other_patches_in(built):
                raise WeightsError(
                    f"The checkpoint's neck was trained with other settings: {changes}. Set them "
                    'as they were, or use `mmovar train` or `mmovar test`, which do.'
                )
            resumes_ours = runner._resume and built.encoder
            if resumes_ours and stored.training_the_same_weights(built) != built:
                raise InputError(
                    'The run began with another model.text_encoder.train_tokens. Set it as it was, '
                    'or resume with `mmovar train`, which does.'
                )
        if runner._resume:
            self._prepare_resuming(runner, checkpoint)

    def before_train(self, runner: Runner) -> None:
        self._described(runner).to_dict()  # Fail now, not at the first save.
        start = Checkpoint(unwrapped(runner.model).state_dict(), self._described(runner))
        check_mixable(start, runner.cfg.get('test_weights', {}))
        own = runner.train_dataloader.dataset
        if runner.rank == 0 and isinstance(own, OpenVocabDataset):
            self.description = self._described(runner).having_seen(own.vocabulary.names, own.videos)
        # mmovar's tools have seen to both already, and a stock tool hasn't.
        if runner.rank == 0:
            self._claim.enter_context(sole_training(runner.work_dir))
        if not (runner._resume and runner._load_from):
            refuse_earlier_run(runner.work_dir)
        self._trained = True
        best = Path(runner.work_dir, BEST_CHECKPOINT)
        if self.save_best and runner.iter > 0 and best.is_file():
            self._best_score = read_checkpoint(best).meta['score']

    def after_train(self, runner: Runner) -> None:
        self._claim.close()

    def before_test(self, runner: Runner) -> None:
        model = unwrapped(runner.model)
        built, beta = self._described(runner), runner.cfg.get('test_weights', {}).get('beta')
        stored = built if self._trained else self._loaded
        if stored and built.encoder:  # `mmovar test` neither trains nor has the runner load.
            if beta is not None and beta != (1 if stored.beta is None else stored.beta):
                raise _not_for_a_plain_runner('test_weights')
            refuse_changes(stored.changes_in(built), runner.cfg)
        elif not (stored or runner._has_loaded or getattr(model, 'has_checkpoint', False)):
            refuse_untrained(model, built)

    def after_train_iter(self, runner: Runner, batch_idx: int, **batch: Any) -> None:
        loop = runner.train_loop
        due = time.monotonic() - self._saved_at > 60 * self.minutes
        if isinstance(loop, TrainLoop) and loop.ends_step and (due or loop.interrupted):
            step = (runner.iter + 1) // loop.batches.accumulation
            self._save_latest(runner, f'step_{step}.pth', runner.epoch, runner.iter + 1)

    def after_train_epoch(self, runner: Runner) -> None:
        if self.every_n_epochs(runner, self.interval) or self.is_last_train_epoch(runner):
            epochs = runner.epoch + 1
            self._save_latest(runner, f'epoch_{epochs}.pth', epochs, runner.iter)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        if not self.save_best or not self._trained:
            return
        if not metrics or self.save_best not in metrics:
            raise InputError(f'save_best={self.save_best!r} is none of {list(metrics or {})}.')
        # Of equal scores, the later has had more training.
        if (score := float(metrics[self.save_best])) >= self._best_score:
            self._best_score = score
            meta = dict(epoch=runner.epoch, iter=runner.iter, score=score)
            self._save(runner, BEST_CHECKPOINT, meta, resumable=False)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if not all(weight.isfinite().all() for weight in checkpoint['state_dict'].values()):
            raise TrainingError(
                'The weights are no longer finite, so they were not saved. The earlier '
                'checkpoints are unharmed; resume with a lower learning rate.'
            )
        # MMAction2's inferencer executes `cfg`, and the others hold objects.
        for key in ('cfg', 'dataset_meta'):
            checkpoint['meta'].pop(key, None)
        checkpoint['message_hub'] = dict(log_scalars={}, runtime_info={}, resumed_keys={})
        checkpoint['mmovar'] = self._described(runner).to_dict()
        mix_for_saving(checkpoint, runner.cfg.get('test_weights', {}))
        checkpoint['meta'].update(
            max_epochs=runner.max_epochs,
            list_sha256=getattr(runner.train_dataloader.dataset, 'checksum', None),
        )
        if isinstance(loop := runner.train_loop, TrainLoop):
            checkpoint['meta'].update(
                accumulation=loop.batches.accumulation, data_digest=loop.data_digest
            )

    def _described(self, runner: Runner) -> ModelDescription:
        self.description = self.description or ModelDescription.of(runner.cfg)
        return self.description

    def _prepare_resuming(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        meta, loop = checkpoint['meta'], runner.train_loop
        if 'optimizer' not in checkpoint:
            raise WeightsError(
                "This checkpoint holds no optimizer's state, so it can't be resumed. Resume from "
                'an epoch_N.pth, or set start_from.'
            )
        unmix_for_resuming(checkpoint)
        # The runner compares this with the data set's, which the file doesn't keep.
        meta['dataset_meta'] = getattr(loop.dataloader.dataset, 'metainfo', None)
        if isinstance(loop, TrainLoop) and 'accumulation' in meta:
            if meta['data_digest'] != loop.data_digest:
                raise InputError(
                    "The run had other videos, classes or another total batch, so it can't be "
                    'resumed. Restore them, or set start_from in a new --work-dir.'
                )
            # The number of devices, and so of batches in a step, may have changed.
            meta['iter'] = meta['iter'] // meta['accumulation'] * loop.batches.accumulation

    @master_only
    def _save_latest(self, runner: Runner, name: str, epochs: int, iterations: int) -> None:
        folder = Path(runner.work_dir).resolve()
        self._save(runner, name, dict(epoch=epochs, iter=iterations), resumable=True)
        with replacing(folder / LAST_CHECKPOINT) as pointer:
            pointer.write_text(str(folder / name))
        self._saved_at = time.monotonic()
        # Only now is it safe to drop older files.
        stale = [path for path in folder.glob('step_*.pth') if path.name != name]
        stale += folder.glob(f'{PARTIAL_PREFIX}*')  # What kills left behind
        if self.max_keep_ckpts > 0:
            reached = [path for n, path in epoch_checkpoints(folder).items() if n <= epochs]
            stale += reached[: -self.max_keep_ckpts]
        for path in stale:
            path.unlink()

    @master_only
    def _save(self, runner: Runner, name: str, meta: dict[str, Any], resumable: bool) -> None:
        path = Path(runner.work_dir, name)
        try:
            with replacing(path) as partial:
                runner.save_checkpoint(
                    str(partial.parent),
                    partial.name,
                    save_optimizer=resumable,
                    save_param_scheduler=resumable,
                    meta=meta,
                )
        except OSError as error:
            raise TrainingError(
                f'{path} could not be written: {error.strerror}. The earlier checkpoints are '
                'unharmed; make room and continue with --resume.'
            ) from error
        runner.logger.info(f'Saved {path}')


def refuse_untrained(model: Any, description: ModelDescription) -> None:
    random_on_request = description.encoder is not None and description.encoder.weights == RANDOM
    if any(weight.requires_grad for weight in model.parameters()) and not random_on_request:
        raise WeightsError(
            'This model must be trained before it is tested. Give its checkpoint, or test '
            'frozen CLIP with one of configs/clip.'
        )


def refuse_changes(changes: Sequence[str], config: Config) -> None:
    if changes and not config.get('other_settings'):
        raise InputError(
            f'The checkpoint was made with other settings: {"; ".join(changes[:3])}. Give the '
            'config that its run saved, or its options. If this is meant, add --other-settings, '
            "or for MMAction2's tools set other_settings=True in the config."
        )


def _not_for_a_plain_runner(key: str) -> InputError:
    return InputError(
        f"MMEngine's own runner would ignore {key}. Remove it, or use `mmovar train` and "
        "`mmovar test`, or MMAction2's train.py and test.py."
    )
