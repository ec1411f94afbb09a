"""A model, built once: it encodes frames, embeds labels and scores."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.registry import DefaultScope
from torch import Tensor

from mmovar.catalog import Vocabulary
from mmovar.catalog.lists.classes import ClassSource
from mmovar.catalog.prompts.templates import spell_out
from mmovar.encoding import loading
from mmovar.encoding.clips import Clip, encode_together, exit_early, from_fewest
from mmovar.encoding.early_exit import order_of
from mmovar.encoding.encoder import Encoder, Entry
from mmovar.encoding.label_cache import LabelCache
from mmovar.encoding.labels import NEUTRAL_LABELS, Descriptions, settings_of, vocabulary_for
from mmovar.encoding.regions import Regions, Zones
from mmovar.encoding.runtimes.precisions import Int8Runtime, pick_device
from mmovar.encoding.streams import batched, map_ahead
from mmovar.errors import InputError, WeightsError
from mmovar.models import FeatureRequest, TextFeatures, VideoFeatures
from mmovar.models.heads import AdaptedHead, CosineHead, DetectorHead
from mmovar.store.cache import Cache
from mmovar.video import VideoError
from mmovar.video.files import StrPath
from mmovar.video.source import Source

MAX_FRAMES = 1024
_NO_CHANGE = 1e-12


class Scores(NamedTuple):
    """Each label's probability among all, and its score from 0 to 1 on its own: ``[views, K]``.

    A single label has nothing to be among, and a detector's classes don't compete. Then both are
    the own scores.
    """

    probabilities: Tensor
    independent: Tensor


class Model(Encoder):
    """A checkpoint or a pre-trained model, on one device.

    Args:
        checkpoint: The same as ``model``.
        model: A short name such as ``'siglip'``, a hub's name, a model's folder, or an mmovar
            checkpoint, in which nothing is executed. By default, OpenAI's CLIP.
        frames: The frames in a clip, if not the model's own number.
        prompt: A template such as ``'a video of {name}.'``, or a preset, if not the model's own.
        clip: Without a model, CLIP's weights: a file, a folder, a tag or ``hf-hub:ORG/NAME``.
        clip_architecture: open_clip's name for the architecture of those weights.
        shortlist: For SimVA, score only the labels that cover this share of CLIP's probability.
        device: By default a GPU, if there is one.
        fast: Answer several times sooner, and now and then differently. See docs/fast.md.
        crop: Show a pre-trained model the picture's centre, as published figures do.
        zones: The parts of the picture to look at, if not the model's own. See docs/events.md.
        zoom: Also look closely at what moves, or with ``'3x2'`` at tiles.
        keeps_labels: Whether ``fast`` stores the labels' embeddings.

    Attributes:
        name: As it was given.
        description: What a checkpoint of it stores.
        fewest_frames: With an early exit, the frames that are always encoded.
        detector: Its head, if it was fitted on events.
    """

    def __init__(
        self,
        checkpoint: StrPath | None = None,
        *,
        model: StrPath | None = None,
        frames: int | None = None,
        prompt: str | None = None,
        clip: StrPath | None = None,
        clip_architecture: str | None = None,
        shortlist: float | None = None,
        device: str | None = None,
        fast: bool = False,
        crop: bool = False,
        zones: Zones | None = None,
        zoom: str | bool | None = None,
        keeps_labels: bool = True,
    ) -> None:
        if model is not None and checkpoint is not None:
            raise InputError('Both a model and a checkpoint are given. Keep one.')
        model = checkpoint if model is None else model
        if model is not None and (clip or clip_architecture):
            raise InputError(
                'A model brings its own CLIP. Leave out --clip and --clip-architecture.'
            )
        if frames is not None and not (isinstance(frames, int) and 1 <= frames <= MAX_FRAMES):
            raise InputError(f'frames is {frames!r}. Give a whole number from 1 to {MAX_FRAMES:,}.')
        if shortlist is not None and not 0 < shortlist <= 1:
            raise InputError(f'The shortlist is {shortlist}. Give a share, such as 0.99.')
        place, regions = pick_device(device), Regions.of(zones, zoom)
        chosen = None if prompt is None else spell_out(settings_of(prompt))
        self.name, self.fast = str(model or clip or 'clip'), fast
        with DefaultScope.overwrite_default_scope('mmaction'):
            if model is not None and loading.is_checkpoint(str(model)):
                loaded = loading.from_checkpoint(str(model), frames, shortlist, fast, crop, regions)
            else:
                named = dict(
                    weights=clip if model is None else model, architecture=clip_architecture
                )
                given = {key: str(name) for key, name in named.items() if name is not None}
                loaded = loading.pretrained(given, frames, fast, crop, regions)
        recognizer, self.preprocessor, self.description = loaded
        if shortlist is not None and not getattr(recognizer.neck, 'shortlist', None):
            raise InputError("A shortlist needs SimVA's volume. Give a SimVA checkpoint.")
        recognizer, title = recognizer.eval().to(place), Path(self.name).name
        is_rounded = fast and place.type == 'cpu'
        super().__init__(recognizer, title, Int8Runtime(recognizer, title) if is_rounded else None)
        self.prompts = chosen or spell_out(self.description.prompts)
        # A GPU takes all of a clip's frames, and a list of labels, in about the time of one.
        saves = is_rounded and not recognizer.text_follows_video
        is_kept = saves and keeps_labels and not recognizer.request.sentences
        self._labels = LabelCache(recognizer.text_encoder, title) if is_kept else None
        self.detector = recognizer.head if isinstance(recognizer.head, DetectorHead) else None
        exits = saves and self.sees_frames_alone and self.preprocessor.regions.count == 1
        self.fewest_frames = recognizer.abilities.fewest_frames if exits else None

    def labels(self, given: ClassSource | None) -> ClassSource:
        """Return the labels, or in place of None, the classes that the model was fitted on."""
        if given is None and not self.description.classes:
            raise InputError(f'{self.title} has no classes of its own. Give it --labels.')
        return self.description.classes if given is None else given

    def without_fit(self) -> 'Model':
        """Return a model that shares these encoders, and scores by their cosine alone."""
        if not isinstance(self.recognizer.head, AdaptedHead):
            return self
        plain, recognizer = copy(self), copy(self.recognizer)
        recognizer._modules = recognizer._modules | dict(head=CosineHead(recognizer.head.average))
        plain.recognizer, plain.detector = recognizer, None
        return plain

    def threshold_of(self, label: str) -> float | None:
        """Return the score that starts a fitted class's event, or None if words alone judge it."""
        head = self.recognizer.head
        return head.threshold_of(label) if isinstance(head, AdaptedHead) else None

    @torch.inference_mode()
    def embed(
        self,
        labels: ClassSource | None,
        descriptions: Descriptions = None,
        prompt: str | None = None,
        background: Sequence[str] | None = None,
    ) -> TextFeatures:
        """Embed the labels, in ``prompt`` or the model's own.

        Any ``background`` comes after them, and then the neutral labels.
        """
        vocabulary = vocabulary_for(self.labels(labels), self.prompts, descriptions, prompt)
        head = self.recognizer.head
        if isinstance(head, AdaptedHead) and labels is not NEUTRAL_LABELS:
            head.mention_others(vocabulary.names)
        if background is not None:
            if both := [name for name in background if name in vocabulary.names]:
                raise InputError(f'{both[0]!r} is both a label and background. Choose one.')
            rivals = list(dict.fromkeys([*background, *NEUTRAL_LABELS]))
            rest = vocabulary_for(rivals, self.prompts, None, prompt)
            names = (f'{name} (neutral)' if name in vocabulary.names else name for name in rivals)
            prompts = vocabulary.class_prompts() + rest.class_prompts()
            vocabulary = Vocabulary((*vocabulary.names, *names), prompts)
        # A text encoder of one's own needn't give the names.
        return replace(self.recognizer.embed(vocabulary, self._labels), names=vocabulary.names)

    def directions(self, labels: ClassSource, prompt: str | None = None) -> np.ndarray:
        """Return what maps a unit vector to each label's logit, ``[K, D]``, whatever the fit."""
        text = self.without_fit().embed(labels, prompt=prompt)
        return (text.logit_scale * text.embeddings).detach().float().cpu().numpy()

    def clip(
        self, source: Source, cache: Cache | None = None, request: FeatureRequest | None = None
    ) -> Clip:
        read = partial(self.preprocessor.read, source)
        entry = Entry(cache, source.identity() if cache else None, self.device)
        return Clip(self, read, self.preprocessor.num_frames, entry, request)

    def clips(
        self, sources: Iterable[Source], stored: bool = False, batch_size: int = 4
    ) -> Iterator[Clip | VideoError]:
        """Yield each source's clip or its error, decoded ahead and encoded in batches.

        With ``stored``, the store gives what it has, and keeps the rest.
        """
        view, cache = self.preprocessor, None
        if stored:
            sources, use = list(sources), f'{view.num_frames} frames, test view'
            cache, frame_bytes = self.cache(view.transforms, view.clip_shape(), use)
            missing = sum(not cache.has(source.identity()) for source in sources)
            cache = cache.with_room(missing * view.num_frames * frame_bytes)
        first = order_of(view.num_frames)[: self.fewest_frames]  # Without an early exit, all.

        def opened(source: Source) -> Clip | VideoError:
            try:
                if (clip := self.clip(source, cache)).lacks(first):
                    clip.pixels()
                    if self.lanes > 1:  # A GPU's batches then fill as it becomes free.
                        encode_together([clip], first)
            except VideoError as error:
                return VideoError(source, error.cause)
            return clip

        for batch in batched(map_ahead(opened, sources, batch_size), batch_size):
            encode_together([clip for clip in batch if isinstance(clip, Clip)], first)
            yield from batch

    @torch.inference_mode()
    def score(self, clip: Clip, text: TextFeatures) -> Scores:
        if not self.fewest_frames:
            return self.scores(clip.features(), text)
        # How many more are needed depends on the other labels, and an independent score mustn't.
        scores = self.scores(from_fewest(clip, self.fewest_frames), text)
        if len(text.names) == 1:
            return scores
        _, logits = exit_early(clip, text, self.fewest_frames)
        return scores._replace(probabilities=_checked(logits).softmax(dim=1))

    @torch.inference_mode()
    def scores(self, features: VideoFeatures, text: TextFeatures) -> Scores:
        """Score views. Each region's view gets the answer of all the regions.

        A label's own score is its highest in any of them.
        """
        by_region = self.preprocessor.by_region
        own = _checked(self.own_odds(features, text)).sigmoid().unflatten(0, by_region)
        alone = own.amax(dim=1, keepdim=True).expand_as(own).flatten(0, 2)
        if len(text.names) == 1 or self.detector:
            return Scores(alone, alone)
        shares = _checked(self.recognizer.score(features, text)).softmax(dim=1)
        return Scores(self.pooled(shares, features), alone)

    def pooled(self, values: Tensor, features: VideoFeatures) -> Tensor:
        """Replace values ``[B, N]`` by their mean over regions, of which the liveliest count."""
        weights = self.liveliness(features).to(values)[..., None]
        values = values.unflatten(0, weights.shape[:3])
        return (weights * values).sum(dim=1, keepdim=True).expand_as(values).flatten(0, 2)

    def liveliness(self, features: VideoFeatures) -> Tensor:
        """Return weights ``[clips, regions, views]`` that go by how much each region changes."""
        spread = F.normalize(features.frames.float(), dim=-1).var(dim=1, correction=0).sum(dim=1)
        weights = spread.view(self.preprocessor.by_region).square() + _NO_CHANGE
        return weights / weights.sum(dim=1, keepdim=True)

    def own_odds(self, features: VideoFeatures, text: TextFeatures) -> Tensor:
        """Return each label's log odds among itself and the neutral labels, ``[B, K]``."""
        own, rivals = (self.recognizer.score_alone(features, it) for it in (text, self.neutral))
        return self._against(own, rivals, features, text)

    @torch.inference_mode()
    def against_background(self, features: VideoFeatures, text: TextFeatures, count: int) -> Tensor:
        """Score each of the first ``count`` labels among itself and those after them."""
        logits = self.recognizer.score(features, text)
        rows = range(count, len(text.names))
        background = [row for row in rows if text.names[row] not in NEUTRAL_LABELS]
        odds = self._against(logits, logits[:, count:], features, text, background)
        return _checked(odds[:, :count]).sigmoid()

    def _against(
        self,
        logits: Tensor,
        rivals: Tensor,
        features: VideoFeatures,
        text: TextFeatures,
        background: Sequence[int] = (),
    ) -> Tensor:
        odds = logits - rivals.logsumexp(dim=1, keepdim=True)
        if isinstance(head := self.recognizer.head, AdaptedHead):
            odds = head.with_own_odds(features, text, odds, background)
        return odds

    @cached_property
    def neutral(self) -> TextFeatures:
        return self.embed(NEUTRAL_LABELS)


def _checked(logits: Tensor) -> Tensor:
    if not logits.isfinite().all():
        raise WeightsError("The model's scores are not finite. Use another checkpoint.")
    return logits.cpu().double()
