"""Follow cameras with one model, by the timeline's own rule."""

import math
import threading
from collections.abc import Callable, Generator, Sequence
from datetime import datetime
from fractions import Fraction
from functools import partial
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, Literal

import numpy as np
from pydantic import Field

from mmovar.encoding.regions import Box
from mmovar.encoding.track import Place
from mmovar.errors import InputError
from mmovar.store.atomic import LONGEST_NAME_PART, check_outputs, name_part
from mmovar.tasks.results import Result, Seconds
from mmovar.tasks.timeline.judge import Judge
from mmovar.tasks.timeline.rule import Run
from mmovar.tasks.watch.feed import MOST_LAG, Feed
from mmovar.video import VideoError
from mmovar.video.files import StrPath
from mmovar.video.live import Camera, Connection, connect
from mmovar.video.recorder import Recorder

BEFORE, _LONGEST_BEFORE = 5.0, 300
# Longer than the time between key frames, with which a living sensor's noise comes through.
_FROZEN_AFTER = 30
_FIRST_RETRY, _LONGEST_RETRY, _BETWEEN_DROPS, _TO_FINISH = 0.5, 10, 10, 5


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec='milliseconds')


class Alert(Result):
    """An event's start or end, or news of a camera. docs/watch.md says what each kind has."""

    format: int = 1
    event: Literal[
        'start', 'end', 'connected', 'lost', 'failed', 'finished', 'frozen', 'thawed', 'dropped'
    ]
    label: str | None = None
    score: float | None = None
    source: str
    time: Seconds
    clock: str = Field(default_factory=_now)
    start: Seconds | None = None
    box: Box | None = None
    clip: str | None = None
    clip_start: Seconds | None = None
    frames: int | None = None
    cause: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


def check_saving(cut: StrPath | None, before: float) -> None:
    if not 0 <= before <= _LONGEST_BEFORE:
        raise InputError(f'--before is {before}. Give 0 to {_LONGEST_BEFORE} seconds.')
    check_outputs([] if cut is None else [Path(cut, '.clip')])


def watch(
    judge: Judge,
    cameras: Sequence[Camera],
    cut: StrPath | None = None,
    before: float = BEFORE,
    stop: threading.Event | None = None,
    pictures: dict[str, np.ndarray] | None = None,
) -> Generator[Alert, None, None]:
    """Yield alerts until every source has ended. Once ``stop`` is set, open events are ended.

    ``pictures`` gets the latest of each camera, by its name.
    """
    check_saving(cut, before)
    model, turn, closed = judge.tracker.model, threading.Lock(), threading.Event()
    # The first frame builds a runtime, which no camera should wait for.
    blank = [np.zeros((side := model.preprocessor.short_side or 256, side, 3), np.uint8)]
    shown = Place((0,), end=judge.period), blank * model.preprocessor.regions.count
    list(judge.tracker.live_windows([shown], judge.score, turn))
    news: SimpleQueue[Alert | Exception | None] = SimpleQueue()
    folder = None if cut is None else Path(cut)
    watchers = [
        _Watcher(judge, it, turn, closed, news.put, folder, before, pictures) for it in cameras
    ]
    threads = [threading.Thread(target=watcher.run, daemon=True) for watcher in watchers]
    for thread in threads:
        thread.start()
    try:
        running = len(threads)
        while running:
            if stop and stop.is_set():
                closed.set()
            try:
                item = news.get(timeout=0.2)
            except Empty:
                # One that waits for its camera has no event to end.
                if closed.is_set() and not any(it.is_judging for it in watchers) and news.empty():
                    break
                continue
            if isinstance(item, Exception):
                raise item
            running -= item is None
            yield from [item] if item else ()
    finally:
        closed.set()
        deadline = monotonic() + _TO_FINISH
        for thread in threads:
            thread.join(max(deadline - monotonic(), 0))


class _Watcher:
    """One camera, through all its connections. It tells None when it is done."""

    def __init__(
        self,
        judge: Judge,
        camera: Camera,
        turn: threading.Lock,
        closed: threading.Event,
        tell: Callable[[Alert | Exception | None], None],
        folder: Path | None,
        before: float,
        pictures: dict[str, np.ndarray] | None,
    ) -> None:
        self._judge, self._camera, self._turn, self._closed = judge, camera, turn, closed
        self._tell, self._folder, self._before = tell, folder, before
        self._show = None if pictures is None else partial(pictures.__setitem__, camera.name)
        self._time, self._since = Fraction(0), math.inf
        self._is_lost = self.is_judging = False

    def run(self) -> None:
        try:
            wait = _FIRST_RETRY
            while not self._closed.is_set():
                cause = None
                try:
                    with connect(self._camera) as connection:
                        self._follow(connection)
                except VideoError as error:
                    cause = error.cause
                if self._closed.is_set():
                    break
                if not self._camera.may_come_back:
                    self._alert('failed' if cause else 'finished', cause=cause)
                    break
                wait = min(2 * wait, _LONGEST_RETRY) if self._is_lost else _FIRST_RETRY
                if not self._is_lost:
                    self._alert('lost', cause=cause or 'the stream has stopped.')
                self._is_lost = True
                self._closed.wait(wait)
        except Exception as error:
            self._tell(error)
        self._tell(None)

    def _follow(self, connection: Connection) -> None:
        judge, kind = self._judge, self._camera.kind
        choice, recorder = judge.tracker.moments, None
        if self._folder:
            # An event is known only once it has its length, and has waited for the model.
            late = judge.rule.min_length + choice.length * judge.period + 4 * MOST_LAG
            recorder = Recorder(connection, self._before + late)
        # The stream's time goes on while it is lost.
        self._since = min(self._since, monotonic())
        start = max(Fraction(round(monotonic() - self._since)), self._time)
        frames = connection.timed_frames(start if self._camera.may_come_back else None)
        is_paced = kind == 'file' or (kind == 'network' and _comes_in_bursts(connection))
        feed = Feed(
            frames,
            choice,
            judge.tracker.model.preprocessor.short_side,
            is_paced,
            recorder,
            self._show,
        )
        health, clips = _Health(feed, self._alert), dict[int, Path]()

        def goes_on() -> bool:
            self._time = max(feed.reached, self._time)
            self._is_lost &= not feed.reached
            health.check()
            return not self._closed.is_set()

        self.is_judging = True
        try:
            windows = judge.tracker.live_windows(feed.moments(goes_on), judge.score, self._turn)
            for run in judge.rule.follow(judge.moments(windows)):
                self._report(run, feed, recorder, clips)
            health.check(is_last=True)
        finally:
            if recorder:
                for path in clips.values():
                    recorder.finish(path)
            self.is_judging = False
            feed.close()

    def _report(
        self, run: Run, feed: Feed, recorder: Recorder | None, clips: dict[int, Path]
    ) -> None:
        label, start = self._judge.names[run.label], run.first * self._judge.period
        about: dict[str, Any] = dict(label=label, score=run.score, box=run.box)
        if run.has_ended:
            path = clips.pop(run.label, None)
            if recorder and path and (began := recorder.finish(path)) is not None:
                about |= dict(clip=str(path), clip_start=began)
            end = feed.end_of(run.stop * self._judge.period)
            self._alert('end', time=end, start=start, **about)
            return
        self._alert('start', time=start, **about)
        if recorder:
            clips[run.label] = self._new_path(label)
            recorder.start(clips[run.label], start - self._before)

    def _new_path(self, label: str) -> Path:
        """Claim a name, which other cameras and other processes may want in the same second."""
        assert self._folder
        titles = (name_part(it)[-LONGEST_NAME_PART:] for it in (self._camera.name, label))
        stem = '_'.join([f'{datetime.now():%Y%m%d-%H%M%S}', *titles])
        for number in count(1):
            path = self._folder / f'{stem}{f"_{number}" * (number > 1)}.mkv'
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                path.touch(exist_ok=False)
            except OSError:
                if path.exists():
                    continue
            return path
        raise AssertionError

    def _alert(self, event: Any, **more: Any) -> None:
        more.setdefault('time', float(self._time))
        self._tell(Alert(event=event, source=self._camera.name, **more))


def _comes_in_bursts(connection: Connection) -> bool:
    """A file on a server, or a playlist's segments."""
    return bool(connection.container.duration) or connection.container.format.name == 'hls'


class _Health:
    """Tells when a feed begins, freezes, thaws and drops frames."""

    def __init__(self, feed: Feed, alert: Callable[..., None]) -> None:
        self._feed, self._alert = feed, alert
        self._has_begun = self._is_frozen = False
        self._dropped, self._told = 0, -math.inf

    def check(self, is_last: bool = False) -> None:
        feed, now = self._feed, monotonic()
        if feed.reached and not self._has_begun:
            self._has_begun = True
            self._alert('connected')
        if self._is_frozen != (now - feed.changed > _FROZEN_AFTER):
            self._is_frozen = not self._is_frozen
            self._alert('frozen' if self._is_frozen else 'thawed')
        if (new := feed.dropped - self._dropped) and (is_last or now > self._told + _BETWEEN_DROPS):
            self._dropped, self._told = self._dropped + new, now
            self._alert('dropped', frames=new)
