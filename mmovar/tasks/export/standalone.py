"""An ONNX file that needs nothing beside it: it resizes, and holds the labels and thresholds."""

import json
from pathlib import Path

import torch
from einops import rearrange
from torch import Tensor, nn

from mmovar import __version__
from mmovar.encoding.model import Model
from mmovar.models import TextFeatures
from mmovar.models.heads.detector import THRESHOLD
from mmovar.store.atomic import write_whole
from mmovar.tasks.export import files
from mmovar.tasks.export.resizing import resizing_of
from mmovar.tasks.timeline.judge import GAIN, MOST_LIFT, ORDINARY_RISE
from mmovar.tasks.timeline.rule import HYSTERESIS
from mmovar.video.picture import MILD_REDUCTION

FORMAT = 1
_OUTPUTS = ['scores', 'probabilities', 'word_odds', 'is_fitted']


def write_standalone(model: Model, text: TextFeatures, path: Path) -> None:
    """Write a graph from a clip's frames, of any size, to its labels' scores."""
    files.check_exportable(model)
    import onnx

    view = model.preprocessor
    resizing = resizing_of(model)
    example = torch.zeros(view.num_frames, *view.clip_shape()[-2:], 3).byte()
    names = dict(input_names=['clip'], output_names=_OUTPUTS[: 4 if model.detector else 2])
    scoring = files.traced(_Scores(model, text).eval(), (example,), **names).model_proto
    imports = ', '.join(f'"{it.domain}": {it.version}' for it in scoring.opset_import)
    front = onnx.parser.parse_model(
        f'<ir_version: {scoring.ir_version}, opset_import: [{imports}]> {resizing}'
    )
    scoring.graph.input[0].CopyFrom(front.graph.input[0])
    nodes = [*front.graph.node, *scoring.graph.node]
    scoring.graph.ClearField('node')
    scoring.graph.node.extend(nodes)
    settings = dict(
        format=FORMAT,
        version=__version__,
        labels=text.names,
        thresholds=[model.threshold_of(name) or THRESHOLD for name in text.names],
        hysteresis=HYSTERESIS,
        lift=dict(ordinary_rise=ORDINARY_RISE, gain=GAIN, most=MOST_LIFT),
        num_frames=view.num_frames,
        window=model.detector and model.detector.window,
        clip_seconds=view.seconds,
        short_side=view.short_side,
        mild_reduction=MILD_REDUCTION,
    )
    onnx.helper.set_model_props(scoring, dict(mmovar=json.dumps(settings)))
    write_whole(path, scoring.SerializeToString())


class _Scores(nn.Module):
    def __init__(self, model: Model, text: TextFeatures) -> None:
        super().__init__()
        self.recognizer, self.model, self.text = model.recognizer, model, text
        model.neutral  # noqa: B018  It can't be embedded while tracing.
        self.words = model.without_fit() if model.detector else model
        self.has_fit = torch.tensor([model.threshold_of(it) is not None for it in text.names])

    def forward(self, clip: Tensor) -> tuple[Tensor, ...]:
        """Map uint8 RGB ``[T, height, width, 3]`` to the outputs, each ``[K]``."""
        video = files.features(self.recognizer, rearrange(clip, 't h w c -> 1 t h w c'))
        scores = self.model.own_odds(video, self.text)[0].float().sigmoid()
        shares = self.recognizer.score(video, self.text)[0].float().softmax(dim=0)
        outputs = (
            scores,
            shares if len(self.text.names) > 1 and not self.model.detector else scores + 0,
        )
        if not (detector := self.model.detector):
            return outputs
        words = self.words.own_odds(video, self.text)[0].float()
        return *outputs, words, self.has_fit & detector.is_familiar(video)[0]
