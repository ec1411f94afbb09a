"""Words, frames and example clips as unit vectors of one model."""

from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np
import torch
import torch.nn.functional as F

from mmovar.archive.table import Rows
from mmovar.errors import InputError, WeightsError
from mmovar.features.identity import weights_digest
from mmovar.inference.frames import sees_frames_alone
from mmovar.inference.loading import load_model
from mmovar.inference.moments import Moments
from mmovar.inference.scorer import Scorer
from mmovar.inference.streams import batched
from mmovar.models.heads import CosineHead
from mmovar.models.heads.adapted import AdaptedHead
from mmovar.video.files import StrPath

_FRAMES_AT_ONCE = 16


class Embedder:
    """A model that compares single frames with words by their cosine.

    Attributes:
        fingerprint: A digest of its encoders' weights.
    """

    def __init__(self, model: str, device: str | None, fast: bool = False) -> None:
        self.scorer = Scorer(load_model(model), device, fast=fast, keeps_labels=False)
        recognizer = self.scorer.recognizer
        reason = None
        if not sees_frames_alone(recognizer):
            reason = "its backbone mixes a clip's frames, so a frame has no embedding of its own"
        elif recognizer.neck:
            reason = 'it compares every patch with the words, which no stored vector can do'
        elif recognizer.text_follows_video or type(recognizer.head) not in (
            CosineHead,
            AdaptedHead,
        ):
            reason = "its score isn't the cosine of a frame and a text"
        if reason:
            raise InputError(
                f"{model} can't be used for an index: {reason}. Use a pre-trained model such as "
                'siglip, or a checkpoint of ViFi-CLIP.'
            )
        encoders = recognizer.backbone, recognizer.text_encoder
        weights = (weight for each in encoders for weight in each.state_dict().values())
        self.fingerprint = weights_digest(weights)

    def words(self, words: str, prompt: str) -> np.ndarray:
        return self.scorer.embed([words], prompt=prompt)[1].embeddings[0].float().cpu().numpy()

    def clip(self, video: StrPath) -> np.ndarray:
        """Return the mean direction of the frames that the model takes from a clip."""
        frames = self.scorer.encode([self.scorer.clips.read(video)]).frames.float()
        return F.normalize(F.normalize(frames, dim=-1).mean(dim=(0, 1)), dim=0).cpu().numpy()

    def along(
        self, video: StrPath, period: Fraction, progress: Callable[[float], object]
    ) -> Iterator[Rows]:
        """Yield the rows of a video's moments, a few at a time."""
        clips, done, held = self.scorer.clips, 0, None
        moments = Moments(video, period, clips.short_side, skip_stills=self.scorer.fast)
        for sights in batched(moments, _FRAMES_AT_ONCE):
            pixels = torch.cat([clips.finish(sight.picture) for sight in sights], dim=2)
            frames = self.scorer.encode([pixels]).frames.float().mean(dim=0)
            if not frames.isfinite().all():
                raise WeightsError("The model's embeddings are not finite. Use another model.")
            unit = F.normalize(frames, dim=-1).cpu().numpy()
            vectors = unit.repeat([sight.moments for sight in sights], axis=0)
            positions = np.arange(done, done := done + len(vectors))
            if held is not None:
                yield held
            held = Rows(positions, (positions + 1) * float(period), vectors)
            progress(moments.duration)
        assert held is not None
        held.ends[-1] = moments.duration
        yield held
