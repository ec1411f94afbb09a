"""Features along a whole video, encoded once and stored a few at a time, in flat memory.

A video's chunks are numbered. Beside each is an array of its pieces' places, and in place of the
one after the last is the video's duration. A run that was killed goes on from its last chunk.
"""

import warnings
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np
from torch import Tensor

from mmovar.errors import InputError
from mmovar.features.identity import video_digest
from mmovar.features.store import check_room
from mmovar.inference.fast import stillness
from mmovar.inference.moments import Moments, stated_duration
from mmovar.inference.scorer import Scorer
from mmovar.inference.storing_encoder import Arrays, Shelves, StoringEncoder, as_tensors
from mmovar.inference.streams import batched
from mmovar.models import VideoFeatures
from mmovar.models.batches import features_by_name

Place = tuple[int, int]
"""Two numbers that say where in its video a piece lies."""

_FRAMES_AT_ONCE = 16
_NOWHERE = Shelves({})


class MomentStore:
    """Encodes pieces of videos, each of ``frames`` moments, unless they are stored.

    Args:
        scorer: The model.
        frames: 1, or the frames of a clip.
        folder: Where to keep the features, if not in the store that all commands share.
    """

    def __init__(self, scorer: Scorer, frames: int, folder: Path | None = None) -> None:
        clips = scorer.clips
        side = clips.short_side or 256
        crops, _, _, *size = clips.finish(np.zeros((side, side, 3), np.uint8)).shape
        self._encoder = StoringEncoder(scorer.recognizer, (crops, 3, frames, *size))
        self._steps = ['moments', clips.short_side, *clips.finishing]
        self._view = 'along whole videos'
        if scorer.fast:
            self._steps.append(stillness.RECIPE)
            self._view += ', without still frames'
        self._pieces_at_once = max(_FRAMES_AT_ONCE // frames, 1)
        self._folder = folder

    def features(
        self, moments: Moments, hop: int, pieces: Iterable[tuple[Tensor, Place]]
    ) -> Iterator[tuple[VideoFeatures, Place]]:
        """Yield each piece's features. ``pieces`` is left unread if all of them are stored.

        Args:
            moments: What the pieces are made from. It has the video's duration afterwards.
            hop: The moments from one piece to the next.
            pieces: Pixels ``[crops, 3, frames, height, width]``, with their places.
        """
        for arrays, places in self._chunks(moments, hop, pieces):
            for row, (first, second) in enumerate(places.tolist()):
                own = {feature: array[row] for feature, array in arrays.items()}
                yield features_by_name(as_tensors(own, self._encoder.device)), (first, second)

    def _chunks(
        self, moments: Moments, hop: int, pieces: Iterable[tuple[Tensor, Place]]
    ) -> Iterator[tuple[Arrays, np.ndarray]]:
        expected = stated_duration(moments.path) / float(hop * moments.period)
        period = '_'.join(map(str, moments.period.as_integer_ratio()))
        video = f'{video_digest(moments.path)}-{period}-{hop}-{moments.cuts:d}'
        shelves = self._shelves(f'{video}-0', expected)
        ledger = shelves.by_feature.get('frames')
        for done in count():
            places = ledger.read(f'{video}-{done}-places') if ledger else None
            if places is not None and places.ndim == 0:
                moments.duration = float(places)
                return
            if places is None or (arrays := shelves.read(f'{video}-{done}')) is None:
                break
            yield arrays, places
        for chunk in islice(batched(pieces, self._pieces_at_once), done, None):
            each = list(self._encoder.encode_each([pixels for pixels, _ in chunk]))
            arrays = {feature: np.stack([one[feature] for one in each]) for feature in each[0]}
            places = np.array([place for _, place in chunk])
            if ledger:
                shelves.write(f'{video}-{done}', arrays)
                ledger.write(f'{video}-{done}-places', places)
            done += 1
            yield arrays, places
        if ledger:
            ledger.write(f'{video}-{done}-places', np.array(moments.duration))

    def _shelves(self, first_chunk: str, pieces: float) -> Shelves:
        if self._folder:
            return self._encoder.shelves_in(self._folder)
        try:
            shelves = self._encoder.shelves(self._steps, self._view)
            if not shelves.has(first_chunk):
                check_room(round(pieces * self._encoder.bytes_per_video))
        except InputError as error:
            warnings.warn(f'{error} Going on without storing them.', stacklevel=2)
            return _NOWHERE
        return shelves
