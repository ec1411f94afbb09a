"""Index many videos once, and search them in words."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout

from mmovar.encoding.light.model import LightModel, Unfit
from mmovar.encoding.light.model import key_of as light_key
from mmovar.encoding.regions import Regions, Zones
from mmovar.encoding.streams import Progress, quietly, side_by_side
from mmovar.errors import InputError, lacking
from mmovar.store.atomic import PARTIAL_PREFIX
from mmovar.store.index_settings import FILE, Settings
from mmovar.store.index_table import FrameTable, Spans
from mmovar.store.marks import Mark, Marks, folder_beside
from mmovar.tasks.results import Event
from mmovar.tasks.search.changes import changes, key_of, state_of
from mmovar.tasks.search.hits import Hit, Query, best_moments
from mmovar.tasks.search.queries import as_hit, lead_of, marks_by_video
from mmovar.tasks.search.scope import Time, spans_of, times_of
from mmovar.video import VideoError, probe
from mmovar.video.files import StrPath
from mmovar.video.source import Source

if TYPE_CHECKING:  # These bring PyTorch, which an update with nothing to encode does without.
    from mmovar.encoding.model import Model
    from mmovar.tasks.search.teaching import Teacher

MAX_HITS = 1000
_USUAL_MODEL, _USUAL_SECONDS = 'clip', 1.0
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.04, 600
_LOCKS = 1024
# From the cosine of two frames to something like a logit.
_LIKENESS = 100


@dataclass(frozen=True)
class Update:
    """How many videos this process added and removed, and those that it couldn't read.

    ``missing`` ones stay in the index, since their whole folder is gone, and may come back.
    """

    added: int
    removed: int
    unreadable: tuple[VideoError, ...]
    missing: tuple[str, ...] = ()


class Archive:
    """The index in a folder. Its model is loaded when it is first needed.

    Args:
        index: The folder, which ``update`` makes.
        model: As for ``Predictor``. By default the index's own, and for a new one OpenAI's CLIP.
        every: The seconds between frames. By default the index's own, and for a new one 1.
        device: By default a GPU, if there is one.
        fast: Make a new index as with ``--fast``. An index stays as it was made.
        fps: The rate of folders of frames, which an index remembers.
        zones: As for ``Predictor``, like ``zoom``. An index remembers them too.
        marks: The folder of its marks, if not ``INDEX.marks`` beside it.
    """

    def __init__(
        self,
        index: StrPath,
        *,
        model: StrPath | None = None,
        every: float | None = None,
        device: str | None = None,
        fast: bool = False,
        fps: float | None = None,
        zones: Zones | None = None,
        zoom: str | bool | None = None,
        marks: StrPath | None = None,
    ) -> None:
        if every is not None and not _SHORTEST_SECONDS <= every <= _LONGEST_SECONDS:
            raise InputError(
                f'--every is {every}. Give {_SHORTEST_SECONDS} to {_LONGEST_SECONDS} seconds.'
            )
        self._folder, self._every, self._device, self._fast = Path(index), every, device, fast
        self._model = None if model is None else _lasting_name(model)
        self._table = FrameTable(self._folder)
        self.marks = Marks(Path(marks or folder_beside(self._folder)))
        self._loaded: Model | None = None
        self._may_leave_light = True
        self._fingerprint, self._fps, self._regions = '', fps, Regions.of(zones, zoom)

    @property
    def model(self) -> str:
        """What the index was made with."""
        return self._settings().model

    def update(
        self, paths: Sequence[StrPath], progress: Progress = quietly, *, prune: bool = False
    ) -> Update:
        """Add the new and changed videos among these files and folders, and drop deleted ones.

        With ``prune``, drop all that are missing. Any number of processes may do this at once. Each
        takes the videos that no other has taken.
        """
        if isinstance(paths, str | os.PathLike):
            paths = [paths]
        settings = self._stored_settings()
        indexed = self._table.videos()
        new, replaced, deleted, missing, errors = changes(paths, indexed)
        if settings and self._model not in (None, settings.model):
            revision = _revision_of(self._own_model())
            settings = settings.model_copy(update=dict(model=self._model, revision=revision))
            settings.write(self._folder)
        if settings and self._fps and not settings.fps:
            settings.model_copy(update=dict(fps=self._fps)).write(self._folder)
        pending, fps = {}, self._fps or (settings.fps if settings else None)
        for key, video in new.items():
            try:
                probe(source := Source(video, fps).timed())
                pending[key] = source
            except VideoError as error:
                errors.append(error)
        if pending:
            self._table.check_disk()
            self._start()
            # While it is one file, what that replaced can go without writing it anew.
            self._table.tidy()
        added = self._add(pending, replaced, errors, progress) if pending else 0
        if dropped := deleted + missing * prune:
            self._table.remove(dropped)
        if settings or pending:
            self._table.tidy()
        if added:  # While the videos are at hand.
            times_of(self._table, self._folder)
        moved = sum(indexed[old] != new[key] for key in pending for old in replaced[key])
        absent = () if prune else tuple(sorted(indexed[key] for key in missing))
        return Update(added, len(dropped) + moved, tuple(errors), absent)

    def search(
        self,
        words: str,
        *,
        top_k: int = 10,
        prompt: str = 'name',
        within: StrPath | Sequence[StrPath] = (),
        after: Time = None,
        before: Time = None,
        marks: bool = True,
    ) -> list[Hit]:
        """Return the moments that best match the words, as typed or in a ``prompt``.

        Any ``marks`` for these words rank them, or else any fit of the model's. Only videos
        ``within`` those folders count, and only what was recorded ``after`` and ``before`` a time.
        """
        spans = self._spans(top_k, within, after, before)
        if not (isinstance(words, str) and words.strip()):
            raise InputError('Say what to look for, such as "a person falls".')
        own, lead = self.marks.of(words) if marks else [], None
        model = (None if own else self._light_model()) or self._own_model()
        try:
            weight = model.directions([words], prompt)[0]
        except Unfit:
            weight = (model := self._own_model()).directions([words], prompt)[0]
        if line := own and self.teacher.line(words, weight):
            query = Query(*line, threshold=0.5)
        elif isinstance(model, LightModel):
            query = Query(weight)
        else:
            from mmovar.tasks.search.fitted import by_fit

            query = by_fit(model, words, float(self._settings().period)) or Query(weight)
        # Marks of one kind alone draw no line, so the words still say what matches.
        if query.threshold is None or (line and len({mark.is_right for mark in own}) < 2):
            lead = lead_of(model, words)
        return self._hits(query, top_k, spans, words.strip(), lead, own)

    def search_like(
        self,
        video: StrPath,
        *,
        top_k: int = 10,
        within: StrPath | Sequence[StrPath] = (),
        after: Time = None,
        before: Time = None,
    ) -> list[Hit]:
        """Return the moments that look most like a clip, such as ``'long.mp4#t=12,15'``."""
        spans = self._spans(top_k, within, after, before)
        probe(source := Source(video))
        vector = self.teacher.look(source)
        return self._hits(Query(_LIKENESS * vector / np.linalg.norm(vector)), top_k, spans)

    def mark(self, hit: Event, is_right: bool) -> Mark:
        """Say whether a hit shows its label. Searches for those words then learn from it."""
        settings, video = self._settings(), os.path.abspath(hit.video)  # noqa: PTH100
        span = (
            math.floor(hit.start / settings.period + 1e-3),
            math.ceil(hit.end / settings.period - 1e-3),
        )
        vector = None
        for _, rows in self._table.frames_of({key_of(video): span}):
            regions = rows.vectors.mean(axis=0)
            vector = regions[0]
            if len(regions) > 1:
                weight = self._own_model().directions([hit.label], 'name')[0]
                vector = regions[(regions @ weight).argmax()]
        source = Source(video, settings.fps)
        return self.teacher.mark(hit.label, source, hit.start, hit.end, is_right, vector)

    def save_model(self, words: str, path: StrPath | None = None) -> Path:
        """Write what the marks have taught as a detector, by default beside them."""
        return self.teacher.save(words, path)

    @cached_property
    def teacher(self) -> 'Teacher':
        from mmovar.tasks.search.teaching import Teacher

        return Teacher(
            self._own_model(), self.marks, self._table.sample, self._fingerprint, self.videos
        )

    def videos(self) -> list[str]:
        """Return the paths of the indexed videos, sorted."""
        self._settings()
        return sorted(self._table.videos().values())

    def embed_words_with(self, model: 'Model') -> None:
        """Spare loading the index's own model for :meth:`search`, if this one has its weights."""
        from mmovar.tasks.search.vectors import fingerprint

        settings, digest = self._settings(), fingerprint(model)
        is_alike = model.preprocessor.regions == self._regions_of(settings)
        if digest == settings.fingerprint and is_alike and model.recognizer.abilities.is_cosine:
            # It may lack the fit of the index's own, and so mustn't stand for that later.
            self._loaded, self._fingerprint, self._may_leave_light = model, digest, False

    def _spans(self, top_k: int, within: Any, after: Time, before: Time) -> Spans | None:
        period = float(self._settings().period)
        if not 1 <= top_k <= MAX_HITS:
            raise InputError(f'{top_k} hits are asked for. Ask for 1 to {MAX_HITS:,}.')
        if not (within or after or before):
            return None
        return spans_of(self._table, self._folder, period, within, after, before)

    def _hits(
        self,
        query: Query,
        top_k: int,
        spans: Spans | None,
        label: str = '',
        lead: np.ndarray | None = None,
        marks: Sequence[Mark] = (),
    ) -> list[Hit]:
        settings, marks_in = self._settings(), marks_by_video(list(marks))

        def wrong(video: str) -> list[tuple[float, float]]:
            return [(mark.start, mark.end) for mark in marks_in(video) if not mark.is_right]

        found = best_moments(self._table, query, top_k, float(settings.period), spans, wrong)
        return [
            as_hit(each, query, lead, marks_in(each.hit.video)).model_copy(
                update=dict(
                    state=state_of(each.hit.key, each.hit.video), fps=settings.fps, label=label
                )
            )
            for each in found
        ]

    def _add(
        self,
        sources: dict[int, Source],
        replaced: dict[int, list[int]],
        errors: list[VideoError],
        progress: Progress,
    ) -> int:
        """A video's old rows go only once its new ones are there, so a kill loses none."""
        from mmovar.tasks.search.vectors import rows_along, tracker_for

        tracker = tracker_for(self._own_model(), self._settings())
        added, taken = list[int](), list[int]()

        def add(key: int, show: Progress, patience: int) -> None:
            show(0)
            try:
                with FileLock(self._folder / 'locks' / str(key % _LOCKS), patience):
                    if not self._table.videos([key]):
                        source = sources[key]
                        self._table.add(key, source.name, rows_along(tracker, source, show))
                        added.append(key)
                    self._table.remove(replaced[key])
            except Timeout:
                taken.append(key)
            except VideoError as error:
                errors.append(error)

        list(side_by_side(partial(add, patience=0), list(sources), progress, tracker.model.lanes))
        for key in taken:  # Whoever held it may have failed.
            add(key, lambda share: progress(1), patience=-1)
        return len(added)

    def _stored_settings(self) -> Settings | None:
        names = {path.name for path in self._folder.glob('*')} - {'locks'}
        settings = Settings.read(self._folder)
        in_the_way = any(not name.startswith((PARTIAL_PREFIX, FILE)) for name in names)
        if settings is None and (in_the_way or self._folder.is_file()):
            raise InputError(f'{self._folder} is no index, and is not empty. Name another folder.')
        if settings and self._every not in (None, settings.every):
            raise InputError(
                f'{self._folder} has a frame every {settings.every:g} s, and not every '
                f'{self._every:g}. Leave out --every, or name another folder.'
            )
        if settings and settings.fps and self._fps not in (None, settings.fps):
            raise InputError(
                f"{self._folder}'s folders of frames have {settings.fps:g} a second, and not "
                f'{self._fps:g}. Leave out --fps, or name another folder.'
            )
        if settings and self._fast and not settings.fast:
            raise InputError(
                f'{self._folder} was made without --fast. Leave it out, or name another folder.'
            )
        own = self._regions_of(settings)
        if self._regions.zones not in ((), own.zones) or self._regions.zoom not in (None, own.zoom):
            raise InputError(
                f'{self._folder} was made with {own}. Leave out --zone and --zoom, or name another '
                'folder.'
            )
        return settings

    def _regions_of(self, settings: Settings | None) -> Regions:
        return Regions(settings.zones, settings.zoom) if settings else self._regions

    def _settings(self) -> Settings:
        if (settings := Settings.read(self._folder)) is None:
            raise InputError(
                f'There is no index in {self._folder}. Make one: mmovar index VIDEOS --index '
                f'{self._folder}'
            )
        return settings

    def _start(self) -> None:
        """Start the index, unless another process has, and check that the model is its own."""
        name, every = self._own_model().name, self._every or _USUAL_SECONDS
        regions = self._own_model().preprocessor.regions
        with FileLock(self._folder / 'locks' / 'writing'):
            if self._stored_settings() is None:
                Settings(
                    model=name,
                    revision=_revision_of(self._own_model()),
                    fingerprint=self._fingerprint,
                    every=every,
                    fast=self._fast,
                    fps=self._fps,
                    **vars(regions),
                ).write(self._folder)
        self._own_model()

    def _light_model(self) -> LightModel | None:
        is_wanted = self._loaded is None and self._device in (None, 'cpu')
        return LightModel.find(self._light_key(self._settings())) if is_wanted else None

    def _light_key(self, settings: Settings) -> str:
        name = self._model or settings.model
        return light_key(name, 'search', settings.fingerprint, settings.zones, settings.zoom)

    def _own_model(self) -> 'Model':
        from mmovar.encoding.light.keeping import keep_light
        from mmovar.encoding.model import Model
        from mmovar.models.encoders.names import at_revision
        from mmovar.tasks.search.vectors import check_can_index, fingerprint

        settings = Settings.read(self._folder)
        name = self._model or (settings.model if settings else _USUAL_MODEL)
        if self._loaded is None:
            # Exact embeddings suit a fast index too, such as one that a GPU made.
            fast = self._fast or bool(settings and settings.fast and not lacking('onnx'))
            crop = bool(settings and settings.crop)
            regions = self._regions_of(settings)
            revision = settings.revision if settings and name == settings.model else None
            model = Model(
                at_revision(name, revision),
                device=self._device,
                fast=fast,
                crop=crop,
                keeps_labels=False,
                **vars(regions),
            )
            if settings and model.preprocessor.regions != regions:
                raise InputError(
                    f'{self._folder} was made with {regions}, and {name} has '
                    f'{model.preprocessor.regions}. Use the model that made it.'
                )
            check_can_index(model)
            self._loaded, self._fingerprint = model, fingerprint(model)
        if settings and settings.fingerprint != self._fingerprint:
            now = 'has changed since' if name == settings.model else f'is not {name}'
            raise InputError(
                f'{self._folder} was made with {settings.model}, which {now}. Use the model that '
                'made it, or index into another folder.'
            )
        if settings and self._may_leave_light:
            self._may_leave_light = False
            keep_light(self._loaded, self._light_key(settings))
        return self._loaded


def _revision_of(model: 'Model') -> str | None:
    encoder = model.description.encoder
    return encoder.revision if encoder and not Path(model.name).is_file() else None


def _lasting_name(model: StrPath) -> str:
    """Name a model so that it is found from any working directory."""
    path = Path(model).expanduser()
    is_local = path.is_file() or any(path.glob('*config.json'))
    return str(path.absolute()) if is_local else os.fspath(model)
