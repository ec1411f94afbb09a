"""MMEngine's epoch loop, with a fixed total batch, exact resuming and guards."""

import os
from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from itertools import islice
from typing import Any

import torch
from mmengine.dist import all_gather_object, all_reduce, barrier
from mmengine.runner import EpochBasedTrainLoop, Runner

from mmovar.errors import InputError, TrainingError
from mmovar.models.whole_step import whole_step
from mmovar.registry import LOOPS
from mmovar.training.engine.data_parallel import unwrapped
from mmovar.training.engine.samplers import SeededSampler, StepBatchSampler
from mmovar.training.engine.schedule import WarmupCosineLR
from mmovar.training.engine.termination import TerminationRequest, outlive_termination
from mmovar.training.engine.unreadable_videos import UnreadableVideos


@LOOPS.register_module()
class TrainLoop(EpochBasedTrainLoop):
    """Train for whole epochs of whole optimizer steps.

    Args:
        total_batch: Clips in a step over all devices. The loader's ``batch_size`` is the most that
            one device takes at a time, and accumulation makes up the rest.
        max_unreadable_share: Stop once more than this share of the videos had to be replaced.
        kwargs: As for MMEngine's ``EpochBasedTrainLoop``.

    Attributes:
        interrupted: A signal came and a step has ended: save now, for the run is about to exit.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: dict[str, Any],
        total_batch: int,
        max_unreadable_share: float = 0.1,
        **kwargs: Any,
    ) -> None:
        if total_batch < 1:
            raise InputError(f'train_cfg.total_batch is {total_batch}. Give 1 or more.')
        if 'accumulative_counts' in runner.optim_wrapper:
            raise InputError('Set train_cfg.total_batch in place of accumulative_counts.')
        if 'SeededSampler' not in str(dataloader['sampler']['type']):
            raise InputError("mmovar.TrainLoop needs sampler=dict(type='mmovar.SeededSampler').")
        for setting in filter(dataloader.get, ('shuffle', 'drop_last')):
            raise InputError(
                f'Leave out train_dataloader.{setting}: mmovar.TrainLoop shuffles, and leaves out '
                "an epoch's last, partial step."
            )
        if runner._randomness_cfg.get('diff_rank_seed'):
            raise InputError(
                'Leave out diff_rank_seed: each clip has a seed of its own already, and the ranks '
                "must agree on the epoch's order."
            )
        batches = dict(type=StepBatchSampler, total_batch=total_batch)
        super().__init__(runner, {**dataloader, 'batch_sampler': batches}, **kwargs)
        outlive_termination(self.dataloader)
        self.batches: StepBatchSampler = self.dataloader.batch_sampler
        batches_in_step = self.batches.accumulation * self.batches.sampler.world_size
        blends = getattr(unwrapped(runner.model).data_preprocessor, 'blending', None)
        if blends and total_batch < 2 * batches_in_step:
            raise InputError(
                'Mixup and CutMix blend the clips of one batch, and some batches would have a '
                'single clip. Raise train_dataloader.batch_size or train_cfg.total_batch, or set '
                'model.data_preprocessor.blending=None.'
            )
        # The runner builds the optimizer from this config after it has built the loop.
        runner.optim_wrapper = {
            **runner.optim_wrapper,
            'accumulative_counts': self.batches.accumulation,
        }
        if base := (runner.auto_scale_lr or {}).get('base_batch_size'):
            # The runner compares it with one round of batches, but it is a whole step's.
            share = self.batches.sampler.world_size * dataloader['batch_size'] / total_batch
            runner.auto_scale_lr = {**runner.auto_scale_lr, 'base_batch_size': base * share}
        self.unreadable = UnreadableVideos(max_unreadable_share)
        self.termination = TerminationRequest()
        self.interrupted = False

    @cached_property
    def data_digest(self) -> str:
        """A digest of what an epoch's order depends on, wherever the videos lie."""
        dataset = self.dataloader.dataset
        digest = sha256(repr((self.batches.total_batch, dataset.vocabulary_of(0).names)).encode())
        for video, label in zip(dataset.videos, dataset.labels, strict=True):
            digest.update(os.fsencode(f'{video.rpartition(os.sep)[2]} {label}\n'))
        return digest.hexdigest()

    @property
    def ends_step(self) -> bool:
        """Whether the current iteration is the last of an optimizer step."""
        return (self._iter + 1) % self.batches.accumulation == 0

    def run(self) -> torch.nn.Module:
        for scheduler in self.runner.param_schedulers or ():
            if isinstance(scheduler, WarmupCosineLR):
                scheduler.step()  # Resuming restores the old rates, and the config's may differ.
        if validation := self.runner.val_loop:
            outlive_termination(validation.dataloader)
        with self.termination:
            with self.termination.granted_at_once():
                self.runner.call_hook('before_train')
            # An epoch is saved before it is validated, so a resumed run may still owe that.
            if self._epoch > 0 and self._iter == self._epoch * len(self.batches):
                self._validate_if_due()
            while self._epoch < self._max_epochs and not self.stop_training:
                self.run_epoch()
                self._validate_if_due()
            self.runner.call_hook('after_train')
        return self.runner.model

    def _validate_if_due(self) -> None:
        self._decide_current_val_interval()
        is_due = self._epoch % self.val_interval == 0 or self._epoch == self._max_epochs
        if self.runner.val_loop and self._epoch >= self.val_begin and is_due:
            with self.termination.granted_at_once():
                self.runner.val_loop.run()

    def run_epoch(self) -> None:
        done = self._iter - self._epoch * len(self.batches)
        self.batches.skipped_steps = done // self.batches.accumulation
        sampler: SeededSampler = self.batches.sampler
        # Resuming restores the runner's seed after the sampler is built.
        sampler.seed = self.runner.seed
        sampler.set_epoch(self._epoch)
        self.runner.call_hook('before_train_epoch')
        self.runner.model.train()
        for index, data in enumerate(self._loaded(), start=done):
            self.run_iter(index, data)
        self.runner.call_hook('after_train_epoch')
        self._epoch += 1

    def _loaded(self) -> Iterator[Any]:
        """Yield the epoch's batches. For a loss over the whole step, each knows of the others."""
        model, rounds = unwrapped(self.runner.model), self.batches.accumulation
        batches = iter(self.dataloader)
        if rounds == 1 or not getattr(model, 'sees_whole_step', False):
            yield from batches
        while step := list(islice(batches, rounds)):
            parts = []
            for data in step:
                _seed_with(data)
                with self.runner.optim_wrapper.optim_context(self.runner.model):
                    parts.append(model.preview(data))
            for data, whole in zip(step, whole_step(parts), strict=True):
                data['data_samples'][0].set_metainfo(dict(step=whole))
                yield data

    def run_iter(self, idx: int, data_batch: Any) -> None:
        self.runner.call_hook('before_train_iter', batch_idx=idx, data_batch=data_batch)
        _seed_with(data_batch)
        outputs = self.runner.model.train_step(data_batch, optim_wrapper=self.runner.optim_wrapper)
        self._confer(data_batch['data_samples'], outputs['loss'])
        self.runner.call_hook(
            'after_train_iter', batch_idx=idx, data_batch=data_batch, outputs=outputs
        )
        self._iter += 1
        if self.interrupted:
            self.runner.logger.warning(
                f'Stopped by {self.termination.signal.name}. Continue with --resume.'
            )
            barrier()  # Launchers kill every rank once one has failed, and the first is saving.
            raise self.termination.exit()

    def _confer(self, samples: list[Any], loss: torch.Tensor) -> None:
        """Share what went wrong, so that all ranks go on or stop together, before any saves."""
        replaced = [failure for sample in samples for failure in sample.get('replaced', ())]
        diverged = [] if loss.isfinite() else [sample.filename for sample in samples]
        counts = torch.tensor([len(samples), len(replaced), len(diverged), self.termination.made])
        all_reduce(counts)
        visits, any_replaced, any_diverged, any_terminated = counts.tolist()
        if any_diverged:
            videos = '\n  '.join(_from_all_ranks(diverged))
            raise TrainingError(
                f'The loss is not finite at iteration {self._iter + 1}. The saved checkpoints are '
                f'unharmed; resume with a lower learning rate. The batch held:\n  {videos}'
            )
        self.unreadable.record(visits, _from_all_ranks(replaced) if any_replaced else [])
        self.interrupted = bool(any_terminated) and self.ends_step


def _seed_with(data: Any) -> None:
    """Dropout then depends on the position alone, and a checkpoint needs no random state."""
    torch.manual_seed(data['data_samples'][0].seed)


def _from_all_ranks(items: list[Any]) -> list[Any]:
    return [item for of_rank in all_gather_object(items) for item in of_rank]
