"""The one recognizer. A method is a choice of parts for its slots."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import torch
from mmaction.models import BaseRecognizer
from mmaction.structures import ActionDataSample
from mmengine.model import BaseModel
from torch import Tensor

from mmovar.catalog import Vocabulary
from mmovar.errors import InputError, WeightsError
from mmovar.layers.precision import on_tensor_cores
from mmovar.models.batches import carried_features, training_batch, vocabulary_of
from mmovar.models.clip_source import CLIPSource
from mmovar.models.features import (
    Abilities,
    Batch,
    ClassScores,
    FeatureRequest,
    TextFeatures,
    VideoFeatures,
)
from mmovar.models.parts import build_part, preprocessing_for
from mmovar.models.state_dicts import describe_mismatch
from mmovar.models.whole_step import Step, whole_step
from mmovar.registry import MODELS

Config = Mapping[str, Any]


@MODELS.register_module()
class OpenVocabRecognizer(BaseRecognizer):
    """Score clips against the vocabulary that their samples carry.

    A part whose constructor names ``clip``, ``embed_dim`` or ``recompute`` is handed it, and a
    neck also the backbone's ``patches``.

    Args:
        clip: CLIP's ``architecture`` and ``weights``; see :class:`CLIPSource`.
        backbone: Encodes clips.
        text_encoder: Encodes the vocabulary.
        head: Gives logits and losses.
        neck: Scores classes for the head, if the head wants that.
        distiller: Adds losses in training.
        data_preprocessor: Settings of MMAction2's. The mean and deviation default to CLIP's.
        recompute: Recompute activations in the backward pass, in each part that doesn't say.
    """

    def __init__(
        self,
        clip: Config,
        backbone: Config,
        text_encoder: Config,
        head: Config,
        neck: Config | None = None,
        distiller: Config | None = None,
        data_preprocessor: Config | None = None,
        recompute: bool | None = None,
    ) -> None:
        source = CLIPSource(**clip)
        self.preprocessing = preprocessing_for(source, data_preprocessor)
        # BaseRecognizer's own constructor builds a closed-set model.
        BaseModel.__init__(self, data_preprocessor=dict(self.preprocessing))
        offered = dict(clip=source, embed_dim=source.embed_dim, recompute=recompute)
        self.backbone = build_part(backbone, **offered)
        self.text_encoder = build_part(text_encoder, **offered)
        reading = getattr(self.backbone, 'patches', None)
        self.neck = build_part(neck, **offered, patches=reading) if neck else None
        self.head = build_part(head, **offered)
        self.distiller = build_part(distiller, **offered) if distiller else None
        if getattr(self.head, 'uses_neck', bool(neck)) != bool(neck):
            needs = 'has no use for a' if neck else 'needs a'
            raise InputError(f'{head["type"]} {needs} neck. Change model.neck or model.head.')
        if neck and self.text_follows_video:
            raise InputError(
                f"{text_encoder['type']} gives each clip its own text, which a neck doesn't take. "
                'Change model.neck or model.text_encoder.'
            )
        # A source of its own, so that a tower that no part took is freed.
        self.clip = source.pretrained()
        self.awaits_checkpoint = source.deferred
        self.has_checkpoint = False

    def init_weights(self) -> None:
        """Let the parts that ask for it initialise themselves. CLIP's towers came loaded."""
        if not self.is_init and not self.has_checkpoint:
            BaseModel.init_weights(self)

    @property
    def request(self) -> FeatureRequest:
        """What prediction needs from the backbone."""
        return _request_of(self.neck, self.head)

    @property
    def abilities(self) -> Abilities:
        return vars(type(self.head)).get('abilities', Abilities())

    @property
    def text_follows_video(self) -> bool:
        """Whether the text encoder has a second step, which takes the video's features."""
        return hasattr(self.text_encoder, 'condition')

    @property
    def sees_whole_step(self) -> bool:
        """Whether the head's loss compares all the clips of an optimizer step."""
        return hasattr(self.head, 'step_loss')

    def encode(self, inputs: Tensor, request: FeatureRequest) -> VideoFeatures:
        """Encode ``inputs [videos, views, 3, T, height, width]``, one clip for each view."""
        if inputs.ndim != 6:
            raise InputError("The pipeline must use FormatShape with input_format='NCTHW'.")
        if self.awaits_checkpoint:
            raise WeightsError('model.clip.deferred is set, but no checkpoint has been loaded.')
        return self._quickly(self.backbone.extract, inputs.flatten(0, 1), request)

    def extract_feat(
        self, inputs: Tensor, data_samples: Sequence[ActionDataSample] | None = None, **kwargs: Any
    ) -> VideoFeatures:
        """Return the stored features that the samples carry, or else encode ``inputs``."""
        return carried_features(data_samples) or self.encode(inputs, self.request)

    def embed(
        self, vocabulary: Vocabulary, encoder: Callable[..., TextFeatures] | None = None
    ) -> TextFeatures:
        """Embed the classes for prediction. A head may ``recognise`` some as its own."""
        if encoder is None or getattr(self.text_encoder, 'reads_labels_together', False):
            encoder = self.text_encoder  # A stand-in keeps each label's embedding on its own.
        text = encoder(vocabulary)
        recognise = getattr(self.head, 'recognise', None)
        return recognise(vocabulary.names, text) if recognise else text

    def score(self, video: VideoFeatures, text: TextFeatures) -> Tensor:
        """Return the logits ``[B, K]`` that prediction uses."""
        return self.head(*self._head_inputs(video, text))

    def score_alone(self, video: VideoFeatures, text: TextFeatures) -> Tensor:
        """Return logits ``[B, K]`` of which none depends on the other classes."""
        if self.neck:  # It may weigh the classes against each other.
            return text.logit_scale * text.cosines(video.clip)
        if hasattr(self.head, 'mixture'):
            return self.head.mixture(*self._head_inputs(video, text)).logits.mean(dim=1)
        return self.score(video, text)

    def loss(
        self, inputs: Tensor, data_samples: Sequence[ActionDataSample], **kwargs: Any
    ) -> dict[str, Tensor]:
        """Return the losses, whose names contain 'loss', and other figures for the log."""
        losses = self.batch_loss(training_batch(inputs, data_samples))
        weight = data_samples[0].get('loss_weight', 1.0)
        return {name: weight * value if 'loss' in name else value for name, value in losses.items()}

    def batch_loss(self, batch: Batch) -> dict[str, Tensor]:
        video = self._training_features(batch)
        if self.sees_whole_step:
            summaries = self.head.summarise(video)
            step = getattr(batch, 'step', None)
            step = step or whole_step([_part_of_step(summaries, batch)])[0]
            vocabulary, columns = self.head.step_vocabulary(batch.vocabulary, step)
            batch = replace(batch, vocabulary=vocabulary)
            text = self.text_encoder(vocabulary, batch.step_seed)
            losses = self.head.step_loss(summaries, text, columns, step)
        else:
            text = self.text_encoder(batch.vocabulary, batch.step_seed)
            losses = self.head.loss(*self._head_inputs(video, text, batch), batch)
        if self.distiller:
            losses.update(self.distiller.loss(video, text, batch))
        return losses

    @torch.no_grad()
    def preview(self, data: dict[str, Any]) -> Step:
        """Return a loader's batch as a part of its step, for a head that sees the whole step."""
        data = self.data_preprocessor(data, training=True)
        batch = training_batch(data['inputs'], data['data_samples'])
        if not getattr(self.head, 'compares_clips', True):  # It needs only the others' texts.
            return _part_of_step(batch.targets[:, :0], batch)
        return _part_of_step(self.head.summarise(self._training_features(batch)), batch)

    def predict(
        self, inputs: Tensor, data_samples: Sequence[ActionDataSample], **kwargs: Any
    ) -> Sequence[ActionDataSample]:
        """Give each sample ``pred_score [K]``, ``pred_label`` and ``view_logits [views, K]``.

        The score is the mean of the views' probabilities.
        """
        start = 0
        for vocabulary, group in groupby(data_samples, key=vocabulary_of):
            samples = list(group)
            video = self.extract_feat(inputs[start : start + len(samples)], samples)
            text = self.embed(vocabulary)
            logits, details = self._predictions(video, text)
            for index, sample in enumerate(samples):
                count = len(logits) // len(samples)
                own = slice(index * count, (index + 1) * count)
                views = logits[own]
                sample.set_field(views, 'view_logits')
                for name, entries in details.items():
                    sample.set_field(_rows_of(entries, own), name)
                sample.set_pred_score(views.softmax(dim=1).mean(dim=0))
                sample.set_pred_label(sample.pred_score.argmax(dim=0, keepdim=True))
            start += len(samples)
        return data_samples

    def forward(
        self,
        inputs: Tensor,
        data_samples: Sequence[ActionDataSample] | None = None,
        mode: str = 'tensor',
        **kwargs: Any,
    ) -> Any:
        """Run a mode. ``'tensor'`` gives logits ``[B, K]``, or with no samples ``[B, T, D]``."""
        if mode != 'tensor':
            return super().forward(inputs, data_samples, mode, **kwargs)
        video = self.extract_feat(inputs, data_samples)
        if not data_samples:
            return video.frames
        return self.score(video, self.embed(vocabulary_of(data_samples[0])))

    def test_step(self, data: dict[str, Any]) -> list[ActionDataSample]:
        """Return one record for each video. That of an unreadable one has no prediction."""
        records = list(data['data_samples'])
        readable = [index for index, sample in enumerate(records) if 'error' not in sample]
        if readable:
            batch = {key: [data[key][i] for i in readable] for key in ('inputs', 'data_samples')}
            for index, prediction in zip(readable, super().test_step(batch), strict=True):
                records[index] = prediction
        return [_record_of(record) for record in records]

    val_step = test_step

    def _training_features(self, batch: Batch) -> VideoFeatures:
        request = _request_of(self.neck, self.head, self.distiller)
        return getattr(batch, 'stored', None) or self.encode(batch.clips[:, None], request)

    def _head_inputs(
        self, video: VideoFeatures, text: TextFeatures, *batch: Batch
    ) -> tuple[VideoFeatures, TextFeatures, ClassScores | None]:
        if self.text_follows_video:
            text = self.text_encoder.condition(text, video)
        return video, text, self._quickly(self.neck, video, text, *batch) if self.neck else None

    def _quickly(self, part: Callable[..., Any], *inputs: Any) -> Any:
        """Training's precision is up to its optimizer's wrapper."""
        run = partial(part, *inputs)
        return run() if self.training else on_tensor_cores(run, next(self.parameters()).device)

    def _predictions(
        self, video: VideoFeatures, text: TextFeatures
    ) -> tuple[Tensor, dict[str, dict[str, Any]]]:
        """Return the logits, and what else a test needs of a head with several ways to score."""
        inputs = self._head_inputs(video, text)
        if hasattr(self.head, 'readings'):
            readings = self.head.readings(*inputs)
            return readings[self.head.predict_with], dict(readings=readings)
        if hasattr(self.head, 'mixture'):
            mixture = self.head.mixture(*inputs)
            return mixture.among(), dict(mixture=vars(mixture))
        return self.head(*inputs), {}

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any) -> None:
        # MMEngine's loaders only log what doesn't fit, and all of them pass through here.
        expected = self.state_dict(prefix=prefix)
        given = {name: value for name, value in state_dict.items() if name.startswith(prefix)}
        # Prediction doesn't depend on a distiller, so either side may lack one.
        distiller = f'{prefix}distiller.'
        if not all(any(name.startswith(distiller) for name in side) for side in (expected, given)):
            for name in [name for name in {*expected, *given} if name.startswith(distiller)]:
                if name in expected:
                    given[name] = state_dict[name] = expected[name]
                else:
                    del given[name], state_dict[name]
        if mismatch := describe_mismatch(expected, given):
            raise WeightsError(
                f"The checkpoint is another model's: {mismatch}. Use the config that it was "
                'trained with; to fine-tune from it, set start_from.'
            )
        self.awaits_checkpoint, self.has_checkpoint = False, True
        super()._load_from_state_dict(state_dict, prefix, *args)


def _request_of(*parts: Any) -> FeatureRequest:
    request = FeatureRequest()
    for part in parts:
        request |= getattr(part, 'request', request)
    return request


def _part_of_step(summaries: Tensor, batch: Batch) -> Step:
    labels = batch.targets.argmax(dim=1).tolist()
    more = {name: getattr(batch, name) for name in ('words', 'is_filler') if hasattr(batch, name)}
    return Step(summaries.detach(), labels, batch.seeds, batch.step_seed, **more)


def _rows_of(entries: dict[str, Any], rows: slice) -> dict[str, Any]:
    return {
        name: each[rows] if isinstance(each, Tensor) else each for name, each in entries.items()
    }


def _record_of(sample: ActionDataSample) -> ActionDataSample:
    """Records are gathered and dumped, and a vocabulary or features would outweigh each of them."""
    record = sample.new()
    for name in ('vocabulary', 'stored_features'):
        record.pop(name, None)
    return record
