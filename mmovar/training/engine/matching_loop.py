"""Train without labels, on the names that the frozen model matches the videos with (MAXI)."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from mmaction.registry import DATASETS
from mmengine.dist import all_gather_object, broadcast_object_list
from mmengine.runner import Runner

from mmovar.catalog.lists.bags import class_bags, video_bags
from mmovar.catalog.names import name_key
from mmovar.checkpoints.description import ModelDescription
from mmovar.datasets.base import SingleList
from mmovar.errors import InputError
from mmovar.registry import LOOPS
from mmovar.store.atomic import write_whole
from mmovar.store.records import having, read_record
from mmovar.training.engine.train_loop import TrainLoop
from mmovar.training.engine.zero_shot_check import zero_shot_model

_FILE = 'matches.json'
_FORMAT = 1
_BATCHES_BETWEEN_LINES = 100

Match = tuple[int, float]
"""The nearest class, and its logit."""


@LOOPS.register_module()
class MatchingTrainLoop(TrainLoop):
    """Match each video's test view with its nearest name, and train on that in place of a label.

    The matches are kept in the run's folder, so that a resumed run has the same.

    Args:
        keep: The share of the videos to train on, the best matched first.
        class_words: A folder with ``NAME.txt`` for each class, a word or phrase to a line.
        video_words: The same, with ``VIDEO.txt`` for each video.
        kwargs: As for :class:`TrainLoop`.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: dict[str, Any],
        keep: float = 0.9,
        class_words: str | None = None,
        video_words: str | None = None,
        **kwargs: Any,
    ) -> None:
        if not 0 < keep <= 1:
            raise InputError(f'train_cfg.keep is {keep}. Give a share above 0, and at most 1.')
        dataset = DATASETS.build(dataloader['dataset'])
        if not isinstance(dataset, SingleList):
            raise InputError('Matching needs a mmovar.OpenVocabDataset or mmovar.BenchmarkDataset.')
        names, videos = dataset.vocabulary.names, dataset.videos
        of_class = class_bags(class_words, names) if class_words else [()] * len(names)
        of_video = video_bags(video_words, videos) if video_words else [()] * len(videos)

        matches = _kept_or_new_matches(runner, dataset, dataloader)
        ranked = sorted(matches, key=lambda video: -matches[video][1])
        kept = sorted(ranked[: max(round(keep * len(ranked)), 1)])
        labels = [matches[video][0] for video in kept]
        if len(set(labels)) == 1:
            raise InputError(
                f'Every video is matched with {names[labels[0]]!r}, so there is nothing to tell '
                'apart. Give other names or prompts, or more varied videos.'
            )
        runner.logger.info(
            f'Training on the best matched {len(kept):,} of {len(videos):,} videos, which fell to '
            f'{len(set(labels))} of the {len(names)} names. {Path(runner.work_dir, _FILE)} has all.'
        )
        words = [
            _bag(of_class[label] + of_video[video], names[label])
            for video, label in zip(kept, labels, strict=True)
        ]
        matched = dataset.relabelled(kept, labels, words)
        super().__init__(runner, {**dataloader, 'dataset': matched}, **kwargs)


def _bag(words: tuple[str, ...], name: str) -> tuple[str, ...]:
    """The name opens each text already."""
    distinct = {name_key(word): word for word in words}
    distinct.pop(name_key(name), None)
    return tuple(distinct.values())


def _kept_or_new_matches(
    runner: Runner, dataset: SingleList, loader: dict[str, Any]
) -> dict[int, Match]:
    file, names = Path(runner.work_dir, _FILE), dataset.vocabulary.names
    given = [Path(video).name for video in dataset.videos], names, dataset.vocabulary.prompts
    digest = sha256(ascii(given).encode()).hexdigest()
    shared: list[Any] = [None]
    if runner.rank == 0 and runner._resume and file.is_file():
        record = read_record(file, _FORMAT, having('digest', 'matches'))
        shared = [record['matches'] if record['digest'] == digest else None]
    broadcast_object_list(shared)
    if rows := shared[0]:
        return {row['index']: (names.index(row['name']), row['logit']) for row in rows}
    matches = _match(runner, dataset, loader)
    if runner.rank == 0:
        rows = [
            dict(index=index, video=dataset.videos[index], name=names[label], logit=logit)
            for index, (label, logit) in matches.items()
        ]
        write_whole(file, json.dumps(dict(format=_FORMAT, digest=digest, matches=rows), indent=1))
    return matches


@torch.no_grad()
def _match(runner: Runner, dataset: SingleList, loader: dict[str, Any]) -> dict[int, Match]:
    """Return the match of each video that can be read."""
    if not (pipeline := ModelDescription.of(runner.cfg).test_pipeline):
        raise InputError('Videos are matched by their test view. Give the config a test_pipeline.')
    videos = dataset.videos
    views = SingleList(videos, (0,) * len(videos), dataset.vocabulary, None, pipeline, True)
    in_order = dict(type='DefaultSampler', shuffle=False)
    batches = runner.build_dataloader({**loader, 'dataset': views, 'sampler': in_order})
    with torch.random.fork_rng(devices=[]):
        model = zero_shot_model(runner)
    precision = runner.build_optim_wrapper(runner.cfg.optim_wrapper.copy())
    own, causes = {}, {}
    for done, batch in enumerate(batches):
        if done % _BATCHES_BETWEEN_LINES == 0:
            runner.logger.info(f'Matching videos with names: batch {done + 1} of {len(batches)}.')
        with precision.optim_context(model):
            records = model.test_step(batch)
        for record in records:
            if 'error' in record:
                causes[record.video_index] = record.error
            else:
                logit, label = record.view_logits.mean(dim=0).max(dim=0)
                own[record.video_index] = int(label), float(logit)
    ranks = all_gather_object((own, causes))
    matches = dict(sorted(match for found, _ in ranks for match in found.items()))
    if failed := {index: cause for _, found in ranks for index, cause in found.items()}:
        example = f'such as {videos[min(failed)]}: {failed[min(failed)]}'
        if not matches:
            raise InputError(f'No training video can be read, {example}')
        runner.logger.warning(f'Left out {len(failed):,} unreadable videos, {example}')
    return matches
