"""What the server computes of an upload."""

import base64

from mmovar.encoding.model import Model
from mmovar.encoding.streams import Progress
from mmovar.server import schemas
from mmovar.server.uploads import Upload
from mmovar.tasks.classify import Prediction
from mmovar.tasks.explain.maps import explain, request_for
from mmovar.tasks.timeline.finding import find_timeline
from mmovar.video.writing import write_playable

_COPY_SIDE = 480


def ranking(model: Model, upload: Upload, labels: list[str]) -> list[schemas.LabelScore]:
    scores = model.score(upload.clip or model.clip(upload.source), model.embed(labels))
    found = Prediction.of(None, labels, scores)
    return [
        schemas.LabelScore(label=label, score=score, independent=found.independent[label])
        for label, score in found.ranking
    ]


def analyse(
    model: Model, upload: Upload, asked: schemas.AnalysisRequest, progress: Progress
) -> schemas.Analysis:
    found = find_timeline(
        model, upload.source, **dict(asked), progress=progress, folder=upload.folder
    )
    # Its path is the server's own.
    upload.timeline = found.model_copy(update=dict(video=upload.id))
    upload.clip = upload.clip or model.clip(upload.source, request=request_for(model))
    heat_map = None
    if upload.clip.request:
        picture = upload.folder / 'heat_map.png'
        explain(model, upload.clip, model.embed(asked.labels)).save(picture)
        heat_map = f'data:image/png;base64,{base64.b64encode(picture.read_bytes()).decode()}'
    predictions = ranking(model, upload, asked.labels)
    return schemas.Analysis(predictions=predictions, timeline=upload.timeline, heat_map=heat_map)


def copy(upload: Upload, progress: Progress) -> schemas.Copy:
    if not upload.copy.exists():
        write_playable(upload.source, upload.copy, _COPY_SIDE, progress)
    return schemas.Copy(url=f'/api/uploads/{upload.id}/copy.mp4')
