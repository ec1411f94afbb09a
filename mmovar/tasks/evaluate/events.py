"""Try models and wordings on recordings whose events are known."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

from pydantic import computed_field

from mmovar import __version__
from mmovar.encoding.model import Model
from mmovar.encoding.streams import Progress, quietly
from mmovar.errors import InputError
from mmovar.store.atomic import check_outputs
from mmovar.tasks.evaluate.wordings import listed, wordings_of
from mmovar.tasks.matching import LabelResult, Watched, check_within, match, measure
from mmovar.tasks.recordings import Recordings, labels_in, read_recordings
from mmovar.tasks.results import HIDDEN, Event, Result, Seconds
from mmovar.tasks.timeline import JUDGING
from mmovar.tasks.timeline.finding import Timeline, find_timelines
from mmovar.tasks.timeline.judge import Judge
from mmovar.video import VideoError
from mmovar.video.files import StrPath

THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999)


class Mistake(Event):
    video: str


class TradeOff(Result):
    threshold: float
    found: int
    false_alarms: int
    false_alarms_an_hour: float


class EventTrial(Result):
    """One model under one wording. The false alarms are sorted, the most confident first."""

    model: str
    wording: str
    labels: list[LabelResult]
    trade_off: dict[str, list[TradeOff]]
    misses: list[Mistake]
    false_alarms: list[Mistake]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def mean_average_precision(self) -> float:
        return fmean(label.average_precision.value for label in self.labels)


class EventEvaluation(Result):
    """``fitted_on`` recordings were left out because a model was fitted on them or their group."""

    format: int = 1
    version: str = __version__
    recordings: int
    seconds: Seconds
    fitted_on: int
    within: float | None
    trials: list[EventTrial]
    unreadable: dict[str, str]
    fps: Annotated[float | None, HIDDEN] = None

    def write_report(
        self, folder: StrPath, title: str = 'recordings', progress: Progress = quietly
    ) -> Path:
        """Write a new folder whose page plays the misses and the false alarms."""
        from mmovar.tasks.evaluate.report import write_event_report

        check_outputs([Path(folder)])
        return write_event_report(self, title, Path(folder), progress)


def evaluate_events(
    data: StrPath | Recordings,
    predictors: Model | StrPath | Iterable[Model | StrPath],
    *,
    within: float | None = None,
    words: Any = (),
    prompts: Any = (),
    descriptions: Any = (),
    progress: Progress = quietly,
    **settings: Any,
) -> EventEvaluation:
    """The ``settings`` are for :class:`Judge`, and for :func:`read_recordings`."""
    check_within(within)
    judging = {name: settings.pop(name) for name in JUDGING if name in settings}
    recordings, classes = read_recordings(data, **settings)
    wordings = wordings_of(classes, classes, words, prompts, descriptions)
    total, unreadable = len(recordings), dict[str, str]()
    tried: list[tuple[str, str, dict[str, Timeline]]] = []
    for model in listed(predictors):
        model = model if isinstance(model, Model) else Model(model)
        known = set(model.description.fitted_on)
        seen = {it.group for it in recordings if known and it.source.content() in known}
        if not (recordings := [it for it in recordings if it.group not in seen]):
            raise InputError(
                f'{model.title} was fitted on these recordings. Give other ones, or go by the '
                'held-out figures that its fitting printed.'
            )
        for wording, labels, described, prompt in wordings:
            judge = Judge(model, labels, descriptions=described, prompt=prompt, **judging)
            judge.names = classes
            timelines, sources = {}, [it.source for it in recordings]
            for source, found in find_timelines(judge, sources, progress=progress):
                if isinstance(found, VideoError):
                    unreadable[source.name] = found.cause
                else:
                    timelines[source.name] = found
            tried.append((model.name + ' --fast' * model.fast, wording, timelines))
        del model, judge  # Two may not fit in memory together.
    if not tried:
        raise InputError('Give at least one predictor.')
    fitted_on = total - len(recordings)
    recordings = [it for it in recordings if it.source.name not in unreadable]
    if not (present := labels_in(recordings, classes)):
        cause = ': '.join(next(iter(unreadable.items()), ['The others were fitted on.']))
        raise InputError(f'No recording with an event is left to measure. {cause}')
    watched = [[(it, found[it.source.name]) for it in recordings] for *_, found in tried]
    return EventEvaluation(
        recordings=len(recordings),
        seconds=sum(timeline.seen for _, timeline in watched[0]),
        fitted_on=fitted_on,
        within=within,
        trials=[
            _trial(model, wording, each, present, within)
            for (model, wording, _), each in zip(tried, watched, strict=True)
        ],
        unreadable=unreadable,
        fps=recordings[0].source.fps,
    )


def _trial(
    model: str, wording: str, watched: Watched, labels: Sequence[str], within: float | None
) -> EventTrial:
    hours = sum(timeline.seen for _, timeline in watched) / 3600

    def trade_off(label: str, threshold: float) -> TradeOff:
        other = [(it, timeline.at({label: threshold})) for it, timeline in watched]
        false = len((found := match(other, label, within)).false)
        return TradeOff(
            threshold=threshold,
            found=found.found,
            false_alarms=false,
            false_alarms_an_hour=false / hours,
        )

    matches = [match(watched, label, within) for label in labels]
    misses = (event for each in matches for event, delay in each.delays if delay is None)
    false = sorted((it for each in matches for it in each.false), key=lambda it: -it.score)
    return EventTrial(
        model=model,
        wording=wording,
        labels=[measure(watched, label, within) for label in labels],
        trade_off={label: [trade_off(label, at) for at in THRESHOLDS] for label in labels},
        misses=[Mistake(**dict(event)) for event in misses],
        false_alarms=[Mistake(**dict(event)) for event in false],
    )
