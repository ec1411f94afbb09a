"""What the server computes of an upload."""

import base64
from dataclasses import replace

from mmovar.encoding.clips import Clip
from mmovar.encoding.lengths import is_long
from mmovar.encoding.model import Model
from mmovar.encoding.streams import Progress
from mmovar.encoding.whole import LongVideo, whole_tracker
from mmovar.server import schemas
from mmovar.server.notes import noted
from mmovar.server.uploads import Upload
from mmovar.tasks.classify import scores_of
from mmovar.tasks.explain.maps import explain, request_for
from mmovar.tasks.prediction import Prediction
from mmovar.tasks.timeline.finding import find_timeline
from mmovar.tasks.timeline.judge import Judge
from mmovar.video.writing import write_playable


def predict(model: Model, upload: Upload, labels: list[str], progress: Progress) -> schemas.Ranking:
    with noted(labels) as notes:
        predictions = _ranking(model, upload, labels, progress)
    return schemas.Ranking(predictions=predictions, warnings=upload.warnings(notes))


def analyse(
    model: Model, upload: Upload, asked: schemas.AnalysisRequest, progress: Progress
) -> schemas.Analysis:
    def goes_on(share: float) -> None:
        progress(1)

    with noted([*asked.labels, *asked.background]) as notes:
        judge = Judge(model, **dict(asked), folder=upload.folder)
        found = find_timeline(judge, upload.source, progress=progress)
        # Its path is the server's own.
        upload.timeline = found.model_copy(update=dict(video=upload.id))
        heat_map = heat_label = None
        if request_for(model):
            heat_map, heat_label = _heat_map(model, upload, asked.labels, found.window)
        elif not upload.clips:
            upload.clips[upload.source.name] = model.clip(upload.source)
        predictions = _ranking(model, upload, asked.labels, goes_on, found.window)
    return schemas.Analysis(
        predictions=predictions,
        timeline=upload.timeline,
        heat_map=heat_map,
        heat_label=heat_label,
        warnings=upload.warnings(notes),
    )


def _heat_map(model: Model, upload: Upload, labels: list[str], window: float) -> tuple[str, str]:
    """The label stays out of the picture, whose font lacks most of the world's letters."""
    (picture := upload.folder / 'heat_map.png').unlink(missing_ok=True)
    # With the timeline's window, a long video's frames are the timeline's too.
    tracker = whole_tracker(model, window, upload.folder)
    found = explain(model, upload.source, model.embed(labels), 1, tracker, upload.clips)
    (best,) = found.ranking
    replace(found, ranking=(best._replace(label=''),)).save(picture)
    return f'data:image/png;base64,{base64.b64encode(picture.read_bytes()).decode()}', best.label


def _ranking(
    model: Model, upload: Upload, labels: list[str], progress: Progress, window: float | None = None
) -> list[schemas.LabelScore]:
    video: Clip | LongVideo = upload.clips.get(upload.source.name) or model.clip(upload.source)
    if model.detector or is_long(upload.source):
        video = LongVideo(whole_tracker(model, window, upload.folder), upload.source, progress)
    (scores,) = scores_of(model, video, [model.embed(labels)])
    found = Prediction.of(None, labels, scores)
    return [
        schemas.LabelScore(label=label, score=score, independent=found.independent[label])
        for label, score in found.ranking
    ]


def copy(upload: Upload, progress: Progress) -> schemas.Copy:
    if not upload.copy.exists():
        write_playable(upload.source, upload.copy, schemas.COPY_SIDE, progress)
    return schemas.Copy(url=f'/api/uploads/{upload.id}/copy.mp4')
