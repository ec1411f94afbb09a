"""What the server computes of an upload."""

import base64
from collections.abc import Callable

from mmovar.inference.explanation import Explainer, can_explain
from mmovar.inference.explanation_files import write_explanation
from mmovar.inference.predictor import rank
from mmovar.inference.scorer import Scorer
from mmovar.inference.timeline import TimelineFinder
from mmovar.server import schemas
from mmovar.server.uploads import Upload
from mmovar.video.writing import write_playable

_COPY_SIDE = 480


def ranking(scorer: Scorer, upload: Upload, labels: list[str]) -> list[schemas.LabelScore]:
    names, text = scorer.embed(labels)
    upload.features = upload.features or scorer.for_any_text(scorer.clips.read(upload.video))
    scored = upload.features(text), text, 1
    own = dict(zip(names, scorer.independent(*scored)[0].tolist(), strict=True))
    return [
        schemas.LabelScore(label=label, score=score, independent=own[label])
        for label, score in rank(names, scorer.probabilities(*scored)[0], None)
    ]


def analyse(
    scorer: Scorer, upload: Upload, asked: schemas.AnalysisRequest, report: Callable[[float], None]
) -> schemas.Analysis:
    finder = TimelineFinder(
        scorer, asked.labels, background=asked.background, window=asked.window, folder=upload.folder
    )
    timeline = finder.find(upload.video, asked.threshold, _in_seconds(upload, report), True)
    heat_map = None
    if can_explain(scorer):
        explainer = upload.explainer or Explainer(scorer, scorer.clips.read(upload.video))
        upload.explainer, upload.features = explainer, lambda text: explainer.features
        picture = upload.folder / 'heat_map.png'
        write_explanation(explainer.explain(asked.labels), picture)
        heat_map = f'data:image/png;base64,{base64.b64encode(picture.read_bytes()).decode()}'
    return schemas.Analysis(
        predictions=ranking(scorer, upload, asked.labels),
        timeline=schemas.Timeline(**timeline.to_dict()),
        heat_map=heat_map,
    )


def copy(upload: Upload, report: Callable[[float], None]) -> schemas.Copy:
    if not upload.copy.exists():
        write_playable(upload.video, upload.copy, _COPY_SIDE, _in_seconds(upload, report))
    return schemas.Copy(url=f'/api/uploads/{upload.id}/copy.mp4')


def _in_seconds(upload: Upload, report: Callable[[float], None]) -> Callable[[float], None]:
    return lambda seconds: report(seconds / upload.duration if upload.duration else 0)
