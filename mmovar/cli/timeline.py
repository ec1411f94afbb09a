"""Find when each action happens in long videos."""

import argparse
import json
from typing import TYPE_CHECKING, TextIO

from mmovar.cli import event_options
from mmovar.cli import model_options as options
from mmovar.cli.cutting import add_cut, check_cut, cut
from mmovar.cli.options import add_outputs
from mmovar.cli.terminal import note, print_event, progress, results_stream
from mmovar.errors import InputError
from mmovar.store.atomic import check_outputs
from mmovar.tasks import suffixes

if TYPE_CHECKING:
    from mmovar.tasks.timeline.finding import Timeline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'videos', nargs='+', metavar='VIDEO_OR_FOLDER', help='folders are searched at any depth'
    )
    options.add_labels(parser)
    options.add_model(parser)
    options.add_fast(parser)
    options.add_fps(parser)
    event_options.add_judging(parser.add_argument_group('events'), calibrates=True)
    parser.add_argument('--json', action='store_true', help='print one line of JSON for each video')
    add_outputs(parser, suffixes.TIMELINE, required=False)
    add_cut(parser)


def run(arguments: argparse.Namespace) -> int:
    from mmovar.video import VideoError, probe
    from mmovar.video.source import Source

    sources = [Source(video, arguments.fps) for video in options.find_all(arguments.videos)]
    labels, kinds = options.labels_of(arguments), {path.suffix.lower() for path in arguments.output}
    event_options.check_judging(arguments)
    check_outputs(arguments.output, suffixes.TIMELINE)
    check_cut(arguments.cut)
    if (several := len(sources) > 1) and kinds - {'.json', '.csv'}:
        raise InputError('Subtitles and plots are of one video. For several, write .json or .csv.')
    timelines, all_scores = [], arguments.json or '.json' in kinds
    with results_stream() as stream:
        length = len(sources) if several else probe(sources[0].timed()).duration or 0
        judge = event_options.judge_of(arguments, labels)
        from mmovar.tasks.timeline.finding import find_timelines

        doing = 'Watching videos' if several else 'Watching seconds'
        with progress(doing, length, bar=not (several and stream.isatty())) as show:
            for source, found in find_timelines(judge, sources, all_scores, show):
                if not isinstance(found, VideoError):
                    timelines.append(found)
                    _print(found, stream, arguments.json, several)
                    continue
                note(f'error: {found}')
                if arguments.json:
                    print(json.dumps(dict(video=source.name, error=found.cause)), file=stream)
        for path in arguments.output if timelines else ():
            from mmovar.tasks.timeline.files import write_timelines

            write_timelines(timelines, path)
            note(f'Wrote {path}')
    events = [event for timeline in timelines for event in timeline.segments]
    return cut(arguments.cut, events, several) or int(len(timelines) < len(sources))


def _print(timeline: 'Timeline', stream: TextIO, as_json: bool, with_video: bool) -> None:
    video = f'  {timeline.video}' * with_video
    if as_json:
        print(json.dumps(timeline.to_dict()), file=stream)
    elif not timeline.segments:
        note(
            f'No label exceeds its threshold for {timeline.min_length:g} s. The best score is '
            f'{max(timeline.best_scores):.3g}, and the threshold {timeline.threshold:.3g}.{video}'
        )
    for event in () if as_json else timeline.segments:
        print_event(stream, event, f'{event.score:6.1%}  {event.label}{video}')
    stream.flush()
