"""The steps from labels and pixels to probabilities, on one device."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import torch
from torch import Tensor

from mmovar.catalog.lists.classes import ClassSource
from mmovar.errors import InputError, WeightsError
from mmovar.inference.fast.backbones import with_fewer_bits
from mmovar.inference.fast.settling import GradualClip, Settled, averages_frames
from mmovar.inference.fast.stored_prompts import store_prompts
from mmovar.inference.frames import encode_videos
from mmovar.inference.labels import Descriptions, vocabulary_for
from mmovar.inference.loading import LoadedModel
from mmovar.models import TextFeatures, VideoFeatures
from mmovar.models.necks import AdaptiveShortlist, SimilarityVolumeNeck
from mmovar.structures import Vocabulary

NEUTRAL_LABELS = ('an action', 'an activity', 'a person doing something', 'a sport')
_FAST_SHORTLIST = AdaptiveShortlist(0.99, floor=32)


class Scorer:
    """What predictions, timelines and explanations share. The arguments are ``Predictor``'s.

    Args:
        keeps_labels: Whether ``fast`` stores the prompts' embeddings. Visitors' words and searches
            should leave no trace.

    Attributes:
        stops_early: Whether :meth:`score` leaves out the frames that an answer doesn't need.
    """

    def __init__(
        self,
        model: LoadedModel,
        device: str | None = None,
        shortlist: float | None = None,
        fast: bool = False,
        keeps_labels: bool = True,
    ) -> None:
        place = pick_device(device)
        self.recognizer = recognizer = model.recognizer.to(place)
        self.clips = model.clips
        self.fast = fast
        # A GPU takes all of a clip's frames in about the time of one.
        self.stops_early = fast and place.type == 'cpu' and averages_frames(recognizer)
        self._prompts = model.prompts
        if fast:
            recognizer.backbone = with_fewer_bits(recognizer.backbone, place, recognizer.title)
            if keeps_labels and place.type == 'cpu':
                store_prompts(recognizer.text_encoder, recognizer.title)
            if isinstance(neck := recognizer.neck, SimilarityVolumeNeck) and not neck.shortlist:
                neck.shortlist = _FAST_SHORTLIST
        if shortlist is not None:
            if not 0 < shortlist <= 1:
                raise InputError(f'The shortlist is {shortlist}. Give a share, such as 0.99.')
            self.volume_neck('A shortlist').shortlist = AdaptiveShortlist(shortlist)

    def volume_neck(self, purpose: str) -> SimilarityVolumeNeck:
        """Return SimVA's neck, or say that ``purpose`` needs one."""
        if not isinstance(self.recognizer.neck, SimilarityVolumeNeck):
            raise InputError(
                f"{purpose} needs SimVA's similarity volume, and this model has none. "
                'Give a SimVA checkpoint.'
            )
        return self.recognizer.neck

    @torch.inference_mode()
    def embed(
        self,
        labels: ClassSource,
        descriptions: Descriptions = None,
        prompt: str | None = None,
        background: Sequence[str] = (),
    ) -> tuple[tuple[str, ...], TextFeatures]:
        """Return the labels as they were given, and their embeddings.

        A ``prompt``, which is a preset's name or a template, takes the place of the model's.
        The ``background`` labels' embeddings follow the others.
        """
        vocabulary = vocabulary_for(labels, self._prompts, descriptions, prompt)
        names = vocabulary.names
        if both := [name for name in background if name in names]:
            raise InputError(f'{both[0]!r} is both a label and background. Choose one.')
        if background:
            rest = vocabulary_for(background, self._prompts, None, prompt)
            prompts = vocabulary.class_prompts() + rest.class_prompts()
            vocabulary = Vocabulary(names + rest.names, prompts)
        return names, self.recognizer.embed(vocabulary)

    @torch.inference_mode()
    def encode(self, videos: Sequence[Tensor]) -> VideoFeatures:
        """Encode videos of uint8 ``[views, 3, T, height, width]``, one clip for each view."""
        return encode_videos(self.recognizer, videos)

    def score(
        self, videos: Sequence[Tensor], text: TextFeatures
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each video's :meth:`probabilities` and :meth:`independent` scores, ``[K]``."""
        if self.stops_early:
            batches = ((self.for_any_text(video)(text), 1) for video in videos)
        else:
            # Stacking would pad clips of different sizes, which a pipeline with no crop gives.
            groups = (list(alike) for _, alike in groupby(videos, key=lambda views: views.shape))
            batches = ((self.encode(alike), len(alike)) for alike in groups)
        for features, count in batches:
            scored = features, text, count
            yield from zip(self.probabilities(*scored), self.independent(*scored), strict=True)

    def for_any_text(self, video: Tensor) -> Callable[[TextFeatures], VideoFeatures]:
        """Return a video's features as a function of the text. It encodes no frame twice."""
        if self.stops_early:
            return GradualClip(self.recognizer, self.clips.num_frames, video).features_for
        features = self.encode([video])
        return lambda text: features

    @torch.inference_mode()
    def probabilities(self, features: VideoFeatures, text: TextFeatures, videos: int) -> Tensor:
        """Return the mean of each video's views' probabilities, ``[videos, K]`` on the CPU."""
        if isinstance(features, Settled) and features.text is text:
            logits = features.logits
        else:
            logits = self.recognizer.score(features, text)
        return _mean_of_views(_checked(logits).softmax(dim=1), videos)

    @torch.inference_mode()
    def independent(
        self,
        features: VideoFeatures,
        text: TextFeatures,
        videos: int,
        neutral: Sequence[str] = NEUTRAL_LABELS,
    ) -> Tensor:
        """Return scores ``[videos, K]`` from 0 to 1, none of which depends on another label.

        A model that was trained with a sigmoid has a bias for this. In any other, a label's score
        is its probability among itself and the ``neutral`` labels.
        """
        score = self.recognizer.score_alone
        logits = _checked(score(features, text))
        if text.logit_bias is not None:
            logits = logits + text.logit_bias
        else:
            rivals = _checked(score(features, self.embed(neutral)[1]))
            logits = logits - rivals.logsumexp(dim=1, keepdim=True)
        return _mean_of_views(logits.sigmoid(), videos)


def _checked(logits: Tensor) -> Tensor:
    if not logits.isfinite().all():
        raise WeightsError("The model's scores are not finite. Use another checkpoint.")
    return logits.cpu().double()


def _mean_of_views(scores: Tensor, videos: int) -> Tensor:
    return scores.unflatten(0, (videos, -1)).mean(dim=1)


def pick_device(name: str | None) -> torch.device:
    if name is None:
        return torch.device('cuda' if torch.cuda.is_available() else 'cpu')
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except Exception as error:  # Each missing back end raises its own kind.
        raise InputError(
            f"PyTorch can't compute on the device {name!r} here. Use cpu, or a GPU such as cuda:0."
        ) from error
    return probe.device
