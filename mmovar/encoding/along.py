"""Features along a whole source, each encoded once, in flat memory.

They are stored by their frames' numbers, so every choice of moments shares them. Each choice is
stored too, and is then followed without decoding.
"""

from array import array
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from hashlib import sha256
from itertools import chain, groupby
from pathlib import Path
from threading import Lock
from time import monotonic

import numpy as np
import torch
from torch import Tensor

from mmovar.encoding import changes, motion
from mmovar.encoding.encoder import Entry
from mmovar.encoding.model import Model
from mmovar.encoding.moments import Moments, Shown, stated_duration
from mmovar.encoding.regions import MOTION
from mmovar.encoding.streams import Progress, batched, read_ahead
from mmovar.encoding.track import FeatureTrack, Frames, Place, joined
from mmovar.models import VideoFeatures
from mmovar.store.cache import Cache
from mmovar.video.source import Source

# A large batch has room for this many videos' frames.
_SHARES, _LEAST_FRAMES, _MOST_DECODING_THREADS = 4, 16, 8
# A file is written anew as it grows, and a kill loses what came since.
_FILE_BYTES, _SECONDS_BETWEEN_SAVES = 2**24, 10
Score = Callable[[VideoFeatures], Tensor]
"""It maps B clips to ``[B, ...]``."""


class Tracker:
    """Follows sources with one model and one choice of moments.

    Args:
        folder: Where to keep the features, if not in the store that all commands share.
    """

    def __init__(self, model: Model, moments: Moments, folder: Path | None = None) -> None:
        self.model, self._folder = model, folder
        self.moments = replace(moments, regions=model.preprocessor.regions)
        self._scoring = Lock()  # Or each video's volumes would be in memory at once.
        self._frames = 1 if model.sees_frames_alone else moments.length
        self._at_once = max(model.batcher.frames // _SHARES, _LEAST_FRAMES)

    @cached_property
    def _store(self) -> tuple[Cache, int]:
        """The cache, and the bytes that a frame takes in it."""
        view, regions = self.model.preprocessor, self.moments.regions
        views, _, _, *sides = view.frame_shape
        steps = ['along', view.short_side, *view.finishing, *[regions] * bool(regions)]
        if regions.zoom == MOTION:  # Where the box is depends on the frames before.
            steps += [self.moments.period, self.moments.anchor, motion.RECIPE]
        shape = views, 3, self._frames, *sides
        return self.model.cache(steps, shape, 'along whole videos', folder=self._folder)

    def tracks(self, source: Source, progress: Progress) -> Iterator[FeatureTrack]:
        """Yield, a few at a time, a row for each frame, or for each window if frames are mixed."""
        duration, identity = stated_duration(source), source.identity()
        (store, frame_bytes), side = self._store, self.model.preprocessor.short_side
        choice = (
            replace(self.moments, length=1, hop=1, waits=False)
            if self.model.sees_frames_alone
            else self.moments
        )
        name = sha256(f'{choice} {source.rate} {changes.RECIPE}'.encode()).hexdigest()[:16]
        threads = min(torch.get_num_threads(), _MOST_DECODING_THREADS)
        singles = read_ahead(
            self._finished(self.moments.pictures(source, side, threads)), self._at_once
        )
        chosen, numbers = self._chosen(singles), array('d')
        if plan := store.read(identity and f'{identity}-{name}'):
            chosen = _following(plan['places'], chosen)
        else:
            repeats = max(self._frames / self.moments.hop, 1)
            store = store.with_room(duration / self.moments.period * repeats * frame_bytes)
        with closing(singles):
            for track in self._encoded(chosen, store, identity):
                numbers.extend(number for place, _ in track for number in _as_numbers(place))
                progress(min(track[-1][0].end / (duration or np.inf), 1))
                yield track
        if not plan:
            places = np.asarray(numbers).reshape(-1, len(_as_numbers(track[0][0])))
            store.write(identity and f'{identity}-{name}', dict(places=places))

    def windows(
        self, source: Source, score: Score, progress: Progress
    ) -> Iterator[tuple[Place, Tensor]]:
        """Yield what ``score`` makes of each window's regions, ``[R, ...]``.

        That is a mean over a region's views. Along a still, it is called once.
        """
        rows = chain.from_iterable(self.tracks(source, progress))
        return self._scored(rows, score, self._at_once // _SHARES, self._scoring)

    def live_windows(
        self, shown: Iterable[Shown], score: Score, turn: Lock
    ) -> Iterator[tuple[Place, Tensor]]:
        """Likewise, but each as soon as its last moment has come, and storing nothing.

        Threads that share the model take turns with it.
        """

        def rows() -> Iterator[tuple[Place, VideoFeatures]]:
            entry = Entry()
            for frames in self._chosen(self._finished(shown)):
                if frames.place not in entry:
                    with turn:
                        self.model.complete([(entry := Entry(), frames)])
                yield frames.place, entry[frames.place]

        return self._scored(rows(), score, 1, turn)

    def _scored(
        self, rows: Iterable[tuple[Place, VideoFeatures]], score: Score, at_once: int, turn: Lock
    ) -> Iterator[tuple[Place, Tensor]]:
        model, regions = self.model, self.moments.regions.count
        alone = model.sees_frames_alone
        windows = self.moments.windows(rows) if alone else ((at, [it]) for at, it in rows)
        known: dict[tuple[int, ...], Tensor] = {}
        for batch in batched(windows, at_once):
            if new := {at.frames: joined(it, 1) for at, it in batch if at.frames not in known}:
                with turn:
                    views = score(joined(list(new.values()))).unflatten(0, (len(new), regions, -1))
                known.update(zip(new, views.mean(dim=2), strict=True))
            known = {place.frames: known[place.frames] for place, _ in batch}
            yield from ((place, known[place.frames]) for place, _ in batch)

    def _finished(self, shown: Iterable[Shown]) -> Generator[Frames, None, None]:
        """Pictures may be large, so they wait only as the encoder's pixels."""
        last, pixels = None, torch.empty(0)
        for place, crops in shown:
            if crops is not last:
                last, pixels = crops, self.model.preprocessor.finish(crops)
            yield Frames(place, partial(torch.as_tensor, pixels))

    def _chosen(self, singles: Iterable[Frames]) -> Iterable[Frames]:
        if self.model.sees_frames_alone:
            return singles
        return (
            Frames(place, lambda parts=parts: torch.cat([part() for part in parts], dim=2))  # type: ignore[misc]
            for place, parts in self.moments.windows(singles)
        )

    def _encoded(
        self, chosen: Iterable[Frames], store: Cache, identity: str | None
    ) -> Iterator[FeatureTrack]:
        span = max(_FILE_BYTES // (self._frames * self._store[1]), _LEAST_FRAMES)
        for number, stretch in groupby(chosen, key=lambda each: each.place.frames[0] // span):
            entry = Entry(store, identity and f'{identity}-{number}', self.model.device)
            saved = monotonic()
            try:
                for batch in batched(stretch, max(self._at_once // self._frames, 1)):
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

    for row, numbers in enumerate(map(np.ndarray.tolist, places)):
        box, (start, end, *counts) = tuple(numbers[:4]), numbers[4:]
        shot, moments, *frames = map(int, counts)
        place = Place(tuple(frames), start, end, shot, moments, box if any(box) else None)
        yield Frames(place, partial(pixels, row))


def _as_numbers(place: Place) -> tuple[float, ...]:
    return *(place.moving or (0,) * 4), *place[1:-1], *place.frames
