"""A timeline as JSON, as a table, as WebVTT subtitles, and as a plot."""

import html
import io
import json
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mmovar.store.atomic import write_whole
from mmovar.store.tables import write_rows
from mmovar.tasks.figures import caption, save_figure
from mmovar.tasks.timeline.finding import Timeline
from mmovar.video.durations import clock
from mmovar.video.source import segment_name, split_segment

_MOST_ROWS = 30


def write_timelines(timelines: Sequence[Timeline], path: Path) -> None:
    """Write the kind of file that the suffix names. Subtitles and plots are of the first alone."""
    if path.suffix.lower() == '.json':
        write_whole(path, ''.join(json.dumps(each.to_dict()) + '\n' for each in timelines))
    elif path.suffix.lower() == '.csv':
        write_whole(path, as_table(timelines, path.parent))
    elif path.suffix.lower() == '.vtt':
        write_whole(path, as_webvtt(timelines[0]))
    else:
        save_figure(plot(timelines[0]), path)


def as_table(timelines: Sequence[Timeline], folder: Path) -> str:
    """List the events, with paths from a folder, and times from each file's start."""
    events = [event for timeline in timelines for event in timeline.segments]
    # Excel reads UTF-8 only after a byte-order mark.
    table, has_boxes = io.StringIO(), any(event.box for event in events)
    table.write(f'\ufeffvideo,start,end,label,score{",left,top,right,bottom" * has_boxes}\n')
    for event in events:
        video, span = split_segment(segment_name(event.video or '-', event.start, event.end))
        place = os.path.relpath(Path(video).parent.resolve() / Path(video).name, folder.resolve())
        row = place, *(span or ()), event.label, round(event.score, 6), *(event.box or ())
        write_rows(table, [row])
    return table.getvalue()


def as_webvtt(timeline: Timeline) -> str:
    cues = (
        # A blank line would end the cue, and a label may hold what looks like a tag or an arrow.
        f'{clock(event.start)} --> {clock(event.end)}\n'
        f'{html.escape(" ".join(event.label.split()), quote=False)} ({event.score:.0%})\n'
        for event in timeline.segments
    )
    return '\n'.join(['WEBVTT\n', *cues])


def plot(timeline: Timeline) -> Figure:
    """Draw a row of bars for each label found, above the best score and the threshold."""
    spans = defaultdict(list)
    for event in timeline.segments:
        spans[event.label].append((event.start, event.end - event.start))
    longest = sorted(spans, key=lambda label: -np.sum(spans[label], axis=0)[1])[:_MOST_ROWS]
    rows = [label for label in spans if label in longest]
    heights = 0.3 * max(len(rows), 2), 1.0
    figure = Figure((10, sum(heights) + 0.9), layout='constrained')
    bars, curve = figure.subplots(2, sharex=True, height_ratios=heights)
    for row, name in enumerate(rows):
        bars.broken_barh(spans[name], (row - 0.35, 0.7), color=f'C{row}', linewidth=0.3, zorder=2)
    bars.set_yticks(range(len(rows)), [caption(name, 40) for name in rows], parse_math=False)
    bars.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    bars.grid(axis='y', color='0.92')
    bars.tick_params(length=0)
    shown = f' (the {len(rows)} longest of {len(spans)} labels)' if len(spans) > len(rows) else ''
    bars.set_title(caption(Path(timeline.video).name, 70) + shown, loc='left', parse_math=False)

    middles = (np.arange(len(timeline.best_scores)) + 0.5) * timeline.period
    curve.plot(middles, timeline.best_scores, color='0.2', linewidth=0.9)
    curve.axhline(timeline.threshold, color='C3', linewidth=0.8, linestyle='--')
    curve.set(xlim=(0, timeline.duration), ylim=(0, 1.05), ylabel='best score')
    curve.set_xlabel(f'time; below the dashed threshold of {timeline.threshold:.3g}, none of these')
    curve.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 3, 6, 10], integer=True))
    curve.xaxis.set_major_formatter(FuncFormatter(_short_clock))
    for axes in (bars, curve):
        axes.spines[['top', 'right']].set_visible(False)
    return figure


def _short_clock(seconds: float, position: int) -> str:
    return clock(seconds).removeprefix('00:').removesuffix('.000')
