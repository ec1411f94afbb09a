"""Lists in JSON: the lines of ``search``, and SSv2's, ActivityNet's and Label Studio's."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mmovar.catalog.lists.folders import locate
from mmovar.catalog.lists.list_lines import Row, segment
from mmovar.catalog.text_file import TextFile
from mmovar.errors import InputError
from mmovar.video import probe
from mmovar.video.source import segment_name

_OWN_LINE, _PEEK = re.compile(r'\s*\{[^{\n]*"video"\s*:\s*".*\}\s*$', re.MULTILINE), 2**14
_WANTED_LINE = 'write a line as {"video": "a.mp4", "start": 1, "end": 2.5, "label": "falling"}.'
# Label Studio serves a file from its uploads, with a prefix to its name, or from a local folder.
_SERVED = re.compile(r'/data/(upload/\d+/([0-9a-f]{8}-)?|local-files/\?d=)')


def has_json_lines(file: TextFile) -> bool:
    with file.path.open(encoding='utf-8-sig', errors='replace') as text:
        return file.path.suffix.lower() == '.jsonl' or bool(_OWN_LINE.match(text.read(_PEEK)))


def json_lines(file: TextFile) -> Iterator[Row]:
    for number, line in file.lines():
        try:
            row = json.loads(line)
            video, label = row['video'], row['label'].strip()
            if 'start' in row or 'end' in row:
                times = [f'{float(row[key]):.6f}' for key in ('start', 'end')]
                video = segment(file, number, video + '', times, '')
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise file.error(_WANTED_LINE, number) from error
        if not (label and isinstance(video, str)):
            raise file.error(_WANTED_LINE, number)
        yield number, video, label


def json_rows(file: TextFile, root: Path) -> Iterator[Row]:
    content = file.json()
    try:
        if isinstance(content, dict):
            yield from _activitynet(file, content.get('database', content))
        elif content and 'data' in content[0]:
            yield from _label_studio(file, content, root)
        else:
            yield from _ssv2(file, content)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise file.error(
            f"this is not SSv2's, ActivityNet's or Label Studio's JSON ({error!r}). Give a table."
        ) from error


def _ssv2(file: TextFile, records: list[Any]) -> Iterator[Row]:
    for position, record in enumerate(records, 1):
        if not (isinstance(record, dict) and record.get('id') and record.get('template')):
            raise file.error(f'record {position} lacks an "id" or a "template", as SSv2 has them.')
        yield None, str(record['id']).strip(), re.sub(r'[][]', '', str(record['template'])).strip()


def _activitynet(file: TextFile, videos: dict[str, Any]) -> Iterator[Row]:
    subsets = {video.get('subset') for video in videos.values() if video['annotations']}
    if len(subsets) > 1:
        file.warn(f'read all of its subsets as one: {", ".join(sorted(map(str, subsets)))}.')
    for name, video in videos.items():
        for each in video['annotations']:
            start, end = (f'{max(float(time), 0):.6f}' for time in each['segment'])
            yield None, segment(file, None, name, [start, end], ''), each['label'].strip()


def _label_studio(file: TextFile, tasks: list[Any], root: Path) -> Iterator[Row]:
    """Its ranges are of frames, counted from 1, with the last included."""
    names = [_video_of(task['data']) for task in tasks]
    for task, name, path in zip(tasks, names, locate(root, names), strict=True):
        done = [each for each in task['annotations'] if not each.get('was_cancelled')]
        if done[1:]:
            file.warn(f'{name} was annotated {len(done)} times. Read the last.')
        for result in done[-1]['result'] if done else ():
            value = result['value']
            if result['type'] == 'choices':
                yield from ((None, name, label.strip()) for label in value['choices'])
            elif result['type'] == 'timelinelabels':
                fps = probe(path).fps
                for frames in value['ranges']:
                    start, end = max(frames['start'] - 1, 0) / fps, frames['end'] / fps
                    video = segment_name(name, start, end)
                    yield from ((None, video, label.strip()) for label in value['timelinelabels'])
            else:
                raise file.error(f'it has {result["type"]}, not timeline labels or choices.')


def _video_of(data: dict[str, Any]) -> str:
    (address,) = [data['video']] if 'video' in data else data.values()
    served = _SERVED.match(address)
    return unquote(address[served.end() :]) if served else address
