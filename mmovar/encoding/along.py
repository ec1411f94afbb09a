"""Features along a whole source, each encoded once, in flat memory.

They are stored by their frames' numbers, so every choice of moments shares them. Each choice is
stored too, and is then followed without decoding.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256
from itertools import chain, groupby
from pathlib import Path
from time import monotonic

import numpy as np
import torch
from torch import Tensor

from mmovar.encoding import changes
from mmovar.encoding.encoder import Entry
from mmovar.encoding.model import Model
from mmovar.encoding.moments import Moments, stated_duration
from mmovar.encoding.streams import Progress, batched
from mmovar.encoding.track import FeatureTrack, Frames, Place, each_part, joined
from mmovar.models import VideoFeatures
from mmovar.store.cache import Cache
from mmovar.video.source import Source

_FRAMES_AT_ONCE, _WINDOWS_AT_ONCE = 16, 4
# A file is written anew as it grows, and a kill loses what came since.
_FILE_BYTES, _SECONDS_BETWEEN_SAVES = 2**24, 10


class Tracker:
    """Follows sources with one model and one choice of moments.

    Args:
        folder: Where to keep the features, if not in the store that all commands share.
    """

    def __init__(self, model: Model, moments: Moments, folder: Path | None = None) -> None:
        self.model, self.moments, view = model, moments, model.preprocessor
        self._frames = 1 if model.sees_frames_alone else moments.length
        side = view.short_side or 256
        crops, _, _, *sides = view.finish(np.zeros((side, side, 3), np.uint8)).shape
        steps, shape = ['along', view.short_side, *view.finishing], (crops, 3, self._frames, *sides)
        use = 'along whole videos'
        self._cache, self._frame_bytes = model.cache(steps, shape, use, folder=folder)

    def tracks(self, source: Source, progress: Progress) -> Iterator[FeatureTrack]:
        """Yield, a few at a time, a row for each frame, or for each window if frames are mixed."""
        duration, identity, store = stated_duration(source), source.identity(), self._cache
        choice = (
            replace(self.moments, length=1, hop=1) if self.model.sees_frames_alone else self.moments
        )
        name = sha256(f'{choice} {source.rate} {changes.RECIPE}'.encode()).hexdigest()[:16]
        chosen, numbers = self._chosen(source), array('d')
        if plan := store.read(identity and f'{identity}-{name}'):
            chosen = _following(plan['places'], chosen)
        else:
            repeats = max(self._frames / self.moments.hop, 1)
            store = store.with_room(duration / self.moments.period * repeats * self._frame_bytes)
        for track in self._encoded(chosen, store, identity):
            numbers.extend(n for place, _ in track for n in (*place[1:], *place.frames))
            progress(min(track[-1][0].end / (duration or np.inf), 1))
            yield track
        if not plan:
            places = np.asarray(numbers).reshape(-1, len(Place._fields) - 1 + self._frames)
            store.write(identity and f'{identity}-{name}', dict(places=places))

    def windows(
        self, source: Source, score: Callable[[VideoFeatures], Tensor], progress: Progress
    ) -> Iterator[tuple[Place, Tensor]]:
        """Yield what ``score`` makes of each window, as a mean over its views.

        It maps B clips to ``[B, ...]``. Along a still, it is called once.
        """
        model, rows = self.model, chain.from_iterable(self.tracks(source, progress))
        alone = model.sees_frames_alone
        windows = self.moments.windows(rows) if alone else ((at, [it]) for at, it in rows)
        known: dict[tuple[int, ...], Tensor] = {}
        for batch in batched(windows, _WINDOWS_AT_ONCE):
            if new := {at.frames: joined(it, 1) for at, it in batch if at.frames not in known}:
                features = each_part(joined(list(new.values())), lambda it: it.to(model.device))
                views = score(features).unflatten(0, (len(new), -1))
                known.update(zip(new, views.mean(dim=1), strict=True))
            known = {place.frames: known[place.frames] for place, _ in batch}
            yield from ((place, known[place.frames]) for place, _ in batch)

    def _chosen(self, source: Source) -> Iterator[Frames]:
        view = self.model.preprocessor
        pictures = self.moments.pictures(source, view.short_side)
        singles = (Frames(place, cache(partial(view.finish, each))) for place, each in pictures)
        if self.model.sees_frames_alone:
            return singles
        return (
            Frames(place, lambda parts=parts: torch.cat([part() for part in parts], dim=2))  # type: ignore[misc]
            for place, parts in self.moments.windows(singles)
        )

    def _encoded(
        self, chosen: Iterable[Frames], store: Cache, identity: str | None
    ) -> Iterator[FeatureTrack]:
        span = max(_FILE_BYTES // (self._frames * self._frame_bytes), _FRAMES_AT_ONCE)
        for number, stretch in groupby(chosen, key=lambda each: each.place.frames[0] // span):
            entry, saved = Entry(store, identity and f'{identity}-{number}'), monotonic()
            try:
                for batch in batched(stretch, max(_FRAMES_AT_ONCE // self._frames, 1)):
                    self.model.complete((entry, frames) for frames in batch)
                    if monotonic() - saved > _SECONDS_BETWEEN_SAVES:
                        entry.save()
                        saved = monotonic()
                    yield FeatureTrack((place, entry[place]) for place, _ in batch)
            finally:
                entry.save()


def _following(places: np.ndarray, chosen: Iterable[Frames]) -> Iterator[Frames]:
    """Yield the frames of a stored choice. The video is decoded only up to those that are asked."""
    decoded = enumerate(chosen)

    def pixels(wanted: int) -> Tensor:
        return next(frames for row, frames in decoded if row == wanted).pixels()

    for row, (start, end, *counts) in enumerate(map(np.ndarray.tolist, places)):
        shot, moments, *frames = map(int, counts)
        yield Frames(Place(tuple(frames), start, end, shot, moments), partial(pixels, row))
