"""Learn what a label means from marks, for a better ranking and for a model to keep."""

import io
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from filelock import FileLock
from scipy.special import expit

from mmovar.checkpoints.files import write_checkpoint
from mmovar.encoding.model import Model
from mmovar.errors import InputError
from mmovar.models.heads import DetectorHead
from mmovar.store.atomic import LONGEST_NAME_PART, check_outputs, name_part
from mmovar.store.marks import Mark, Marks
from mmovar.store.tables import write_rows
from mmovar.tasks import suffixes
from mmovar.tasks.adapt.detection import scenes_of
from mmovar.tasks.adapt.heads import embed_classes, with_head, zero_shot
from mmovar.tasks.adapt.logistic import Line, fit_line
from mmovar.tasks.recordings import FOLDS
from mmovar.tasks.search.vectors import check_can_index, fingerprint
from mmovar.tasks.timeline.judge import sliding
from mmovar.tasks.timeline.rule import HYSTERESIS
from mmovar.video import VideoError
from mmovar.video.files import StrPath
from mmovar.video.source import Source

# These were chosen on training clips. The unmarked archive counts as so many wrong marks.
_TRUST, _RIDGE, _BIAS_RIDGE, _UNMARKED = 0.5, 0.15, 0.02, 10


class Teacher:
    """Marks, as one model sees them.

    Args:
        sample: Gives the keys and the unit vectors of some frames of the archive, if there is one.
        digest: The model's fingerprint, if it is known.
        videos: Gives the archive's paths.
    """

    def __init__(
        self,
        model: Model,
        marks: Marks,
        sample: Callable[[], tuple[np.ndarray, np.ndarray]] = lambda: (np.empty(0), np.empty(0)),
        digest: str = '',
        videos: Callable[[], Sequence[str]] = tuple,
    ) -> None:
        check_can_index(model)
        self._videos = videos
        self.model, self.marks, self._sample, self._digest = zero_shot(model), marks, sample, digest

    def mark(
        self,
        label: str,
        video: Source,
        start: float,
        end: float,
        is_right: bool,
        vector: np.ndarray | None = None,
        **cut_from: Any,
    ) -> Mark:
        """Keep a mark. Without the ``vector`` of its moment, that is encoded."""
        if not label.strip():
            raise InputError('A mark needs the words that it is about.')
        if not 0 <= start < end:
            raise InputError(
                f'The mark is from {start:g} to {end:g} s. Let it end after it starts.'
            )
        vector = self.look(video.cut(start, end)) if vector is None else vector
        place = os.path.abspath(video.path), video.content() or '', start, end  # noqa: PTH100
        mark = Mark(0, label.strip(), *place, is_right, self._encoder, vector, **cut_from)
        return replace(mark, id=self.marks.add(mark))

    def look(self, source: Source) -> np.ndarray:
        """Return the mean of a clip's unit vectors."""
        features = self.model.clip(source).features()
        views = F.normalize(features.frames.float(), dim=-1).mean(dim=1)
        return self.model.pooled(views, features).mean(dim=0).cpu().numpy()

    def line(self, label: str, words: np.ndarray) -> Line | None:
        """Fit a label's marks, if it has any. ``words`` map a vector to the label's logit."""
        if not (marks := self._seen(label)):
            return None
        _, others = self._sample()
        inputs = np.vstack([*(mark.vector for mark in marks), *others]).astype(float)
        truth = np.array([mark.is_right for mark in marks] + [False] * len(others))
        weights = np.repeat([1, _UNMARKED / max(len(others), 1)], [len(marks), len(others)])
        line = fit_line(inputs, truth, weights, _TRUST * words, _RIDGE, _BIAS_RIDGE)
        # So few marks say little about how common a label is. Even odds go between the two kinds,
        # and for a kind that has no mark, the archive stands in.
        logits, marked = inputs @ line.weight, np.arange(len(inputs)) < len(marks)
        low = np.median(logits[marked & ~truth] if (marked & ~truth).any() else logits)
        high = np.median(logits[truth]) if truth.any() else logits.max()
        return line._replace(bias=-float(low + high) / 2)

    def located(self, marks: list[Mark]) -> list[Mark]:
        """Give the marks of videos that were moved or renamed their new paths in the archive."""
        if not (lost := {mark.content for mark in marks if not Path(mark.video).exists()}):
            return marks
        names = {Path(mark.video).name for mark in marks}
        places = {}
        for video in sorted(self._videos(), key=lambda it: Path(it).name not in names):
            if (content := Source(video).content()) in lost:
                places[content] = video
                if len(places) == len(lost):
                    break
        return [replace(mark, video=places.get(mark.content, mark.video)) for mark in marks]

    @torch.no_grad()
    def save(self, label: str, path: StrPath | None = None) -> Path:
        """Write a detector of a label, by default under a new name beside the marks."""
        model, marks, (keys, others) = self.model, self._seen(label), self._sample()
        right = np.array([mark.vector for mark in marks if mark.is_right])
        wrong = np.array([*(mark.vector for mark in marks if not mark.is_right), *others])
        if not (len(right) and len(wrong)):
            lacking = 'wrong' if len(right) else 'right'
            raise InputError(f'A model of {label!r} needs a moment that is marked {lacking}.')
        line = self.line(label, model.directions([label], 'name')[0])
        assert line
        # High enough that an event ends in ordinary footage, but well below the right marks.
        usual = np.quantile(wrong @ line.weight, 0.9) + line.bias + HYSTERESIS
        bar = max(min(usual, (np.median(right @ line.weight) + line.bias) / 2), 0)
        moments = sliding(model, None, None, False)
        own: dict[str, Any] = dict(classes=[label], thresholds=[round(float(expit(bar)), 4)])
        own |= dict(window=float(moments.period * moments.length), num_frames=moments.length)
        head = DetectorHead(len(line.weight), **own)
        head.anchors = embed_classes(model, [label], [label]).embeddings.cpu()
        head.weight[0, : len(line.weight)], head.bias[0] = torch.from_numpy(line.weight), line.bias
        shown = np.vstack([*(mark.vector for mark in marks), *others])[:, None]
        folds = np.append(np.arange(len(marks)), np.unique(keys, return_inverse=True)[1]) % FOLDS
        if len(set(folds)) < 2:
            folds = np.arange(len(shown)) % FOLDS
        scenes, nearness = scenes_of(shown, folds, np.arange(len(shown)) < len(marks))
        head.scenes, head.nearness = torch.tensor(scenes).float(), torch.tensor(nearness).float()
        with FileLock(self.marks.folder / 'saving.lock'):
            path = self._new_path(label) if path is None else Path(path)
            check_outputs([path], suffixes.CHECKPOINT)
            write_checkpoint(
                with_head(model, head, own, [it.video for it in self.located(marks)]), path
            )
        return path

    def _new_path(self, label: str) -> Path:
        title, number = name_part(label)[:LONGEST_NAME_PART] or 'model', 1
        while (path := self.marks.folder / 'models' / f'{title}_{number}.safetensors').exists():
            number += 1
        return path

    def _seen(self, label: str) -> list[Mark]:
        """Return a label's marks. Those that another model saw are encoded again, once."""
        marks, stored = [], self.marks.of(label)
        is_stale = any(mark.encoder != self._encoder for mark in stored)
        for mark in self.located(stored) if is_stale else stored:
            if mark.encoder != self._encoder:
                try:
                    if (video := Source(mark.video)).content() != mark.content:
                        raise VideoError(video, 'it has changed or gone.')
                    mark = replace(mark, vector=self.look(video.cut(mark.start, mark.end)))
                except VideoError as error:
                    warnings.warn(f"A mark is kept, but can't be used: {error}", stacklevel=2)
                    continue
                self.marks.renew(mark.id, self._encoder, mark.vector)
            marks.append(mark)
        return marks

    @cached_property
    def _encoder(self) -> str:
        return f'{self._digest or fingerprint(self.model)} {self.model.preprocessor.regions}'


def as_list(marks: list[Mark]) -> str:
    """Return a table that ``adapt`` reads, in which what is wrong has the class "not LABEL"."""
    table, spellings = io.StringIO(), dict[str, str]()
    table.write('\ufeffvideo,start,end,label\n')
    for mark in reversed(marks):
        label = spellings.setdefault(mark.label.casefold(), mark.label)
        write_rows(
            table, [(mark.video, mark.start, mark.end, 'not ' * (not mark.is_right) + label)]
        )
    return table.getvalue()
