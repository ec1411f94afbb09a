"""A model's features of frames, as the rows of an index."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch.nn.functional as F

from mmovar.encoding.along import Tracker
from mmovar.encoding.digests import weights_digest
from mmovar.encoding.model import Model
from mmovar.encoding.moments import Moments
from mmovar.encoding.streams import Progress
from mmovar.errors import InputError, WeightsError
from mmovar.store.index_settings import Settings
from mmovar.video.source import Source

if TYPE_CHECKING:
    from mmovar.store.index_table import Rows


def fingerprint(model: Model) -> str:
    """Return a digest of the encoders' weights."""
    encoders = model.recognizer.backbone, model.recognizer.text_encoder
    return weights_digest(weight for each in encoders for weight in each.state_dict().values())


def check_can_index(model: Model) -> None:
    recognizer = model.recognizer
    if not model.sees_frames_alone:
        reason = "its backbone mixes a clip's frames, so a frame has no embedding of its own"
    elif recognizer.neck:
        reason = 'it compares every patch with the words, which no stored vector can do'
    elif recognizer.text_follows_video or not recognizer.abilities.is_cosine:
        reason = "its score isn't the cosine of a frame and a text"
    else:
        return
    raise InputError(
        f"{model.name} can't be used for an index: {reason}. Use a pre-trained model such as "
        'siglip, or a checkpoint of ViFi-CLIP.'
    )


def tracker_for(model: Model, settings: Settings) -> Tracker:
    middle = settings.period / 2
    return Tracker(model, Moments(settings.period, skips_stills=settings.fast, anchor=middle))


def rows_along(tracker: Tracker, source: Source, progress: Progress) -> Iterator['Rows']:
    """Yield a row for each of a video's moments, a few at a time."""
    from mmovar.store.index_table import Rows  # The rest of this file needs no LanceDB.

    period, regions = float(tracker.moments.period), tracker.moments.regions
    for number, track in enumerate(tracker.tracks(source, progress)):
        frames = (
            track.as_clip().frames.unflatten(0, (regions.count, -1)).mean(dim=1).transpose(0, 1)
        )
        if not frames.isfinite().all():
            raise WeightsError("The model's embeddings are not finite. Use another model.")
        lengths = [at.moments for at, _ in track]
        vectors = F.normalize(frames, dim=-1).cpu().numpy().repeat(lengths, 0)
        boxes = np.repeat([regions.boxes(at.moving) for at, _ in track], lengths, 0).reshape(-1, 4)
        spans = [(round(at.start / period) + np.arange(at.moments), at.end) for at, _ in track]
        positions = np.concatenate([own for own, _ in spans]).repeat(regions.count)
        ends = np.concatenate([[*own[1:] * period, end] for own, end in spans]).repeat(
            regions.count
        )
        if number == 0 and positions[0]:
            blank = np.zeros_like(vectors[0, :1])
            yield Rows(np.zeros(1), np.zeros(1), blank, boxes[:1] if regions else None)
        yield Rows(positions, ends, np.concatenate(vectors), boxes if regions else None)
