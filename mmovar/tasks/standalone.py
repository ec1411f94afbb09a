"""An ONNX file that needs nothing beside it: it resizes, and holds the labels and thresholds."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from einops import rearrange
from torch import Tensor, nn

from mmovar import __version__
from mmovar.encoding.model import Model
from mmovar.errors import WeightsError
from mmovar.models import TextFeatures
from mmovar.models.heads.detector import THRESHOLD
from mmovar.store.atomic import write_whole
from mmovar.tasks import export
from mmovar.tasks.timeline.judge import GAIN, MOST_LIFT, ORDINARY_RISE
from mmovar.tasks.timeline.rule import HYSTERESIS
from mmovar.video.picture import MILD_REDUCTION

FORMAT = 1
_OUTPUTS = ['scores', 'probabilities', 'word_odds', 'is_fitted']
_LINEAR = 'mode = "linear"'
_PILLOWS = 'mode = "cubic", cubic_coeff_a = -0.5, antialias = 1, exclude_outside = 1'
_PACKING = ('FormatShape', 'PackActionInputs')


def write_standalone(model: Model, text: TextFeatures, path: Path) -> None:
    """Write a graph from a clip's frames, of any size, to its labels' scores."""
    export.check_exportable(model)
    import onnx

    view = model.preprocessor
    resizing = _resizing(model)
    example = torch.zeros(view.num_frames, *view.clip_shape()[-2:], 3).byte()
    names = dict(input_names=['clip'], output_names=_OUTPUTS[: 4 if model.detector else 2])
    scoring = export.traced(_Scores(model, text).eval(), (example,), **names).model_proto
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
        video = export.features(self.recognizer, rearrange(clip, 't h w c -> 1 t h w c'))
        scores = self.model.own_odds(video, self.text)[0].float().sigmoid()
        shares = self.recognizer.score(video, self.text)[0].float().softmax(dim=0)
        outputs = scores, shares if len(self.text.names) > 1 else scores + 0
        if not (detector := self.model.detector):
            return outputs
        words = self.words.own_odds(video, self.text)[0].float()
        return *outputs, words, self.has_fit & detector.is_familiar(video)[0]


def _resizing(model: Model) -> str:
    """Spell the pipeline's scaling and cropping in ONNX's text, from ``frames`` to ``clip``."""
    view, graph = model.preprocessor, _Graph()
    if view.short_side:
        size = graph.scaled(view.short_side, 'ReduceMin')
        # As in decoding, a large reduction averages all the pixels, and a mild one takes two.
        is_large = graph(
            'Greater', graph.sides(), graph('Mul', size, graph.constant(MILD_REDUCTION))
        )
        graph.resize(graph('Where', is_large, size, graph.sides()), f'{_LINEAR}, antialias = 1')
        graph.resize(size, _LINEAR)
    for step in view.finishing:
        kind = type(step).__name__
        if kind == 'Letterbox':
            graph.resize(graph.scaled(step.crop_size, 'ReduceMax'), _PILLOWS)
            graph.centre([step.crop_size] * 2, 'Round')
        elif kind == 'CenterCrop':
            graph.centre(step.crop_size[::-1], 'Ceil')
        elif kind == 'Resize' and not step.keep_ratio and step.interpolation == 'bilinear':
            graph.resize(graph.constant(*step.scale[::-1]), _LINEAR)
        elif (
            kind == 'Resize'
            and max(step.scale) == float('inf')
            and step.interpolation == 'bilinear'
        ):
            graph.resize(graph.scaled(min(step.scale), 'ReduceMin'), _LINEAR)
        elif kind not in _PACKING:
            raise WeightsError(
                f"A standalone file can't hold the step {kind}. Export .safetensors."
            )
    return graph.text(view.num_frames)


class _Graph:
    """Lines of ONNX that change pictures ``[T, 3, height, width]``, which stay whole numbers."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._pictures = self('Cast <to = 1>', self('Transpose <perm = [0, 3, 1, 2]>', 'frames'))

    def __call__(self, operation: str, *inputs: str) -> str:
        name = f'resizing_{len(self._lines)}'
        self._lines.append(f'{name} = {operation} ({", ".join(inputs)})')
        return name

    def constant(self, *values: float) -> str:
        return self(f'Constant <value_floats = {list(map(float, values))}>')

    def sides(self) -> str:
        return self('Cast <to = 1>', self('Shape <start = 2>', self._pictures))

    def scaled(self, side: float, which: str) -> str:
        """Return the sides in the same proportions, with the shorter or the longer one given."""
        exact = self(
            'Div', self('Mul', self.sides(), self.constant(side)), self(which, self.sides())
        )
        return self('Floor', self('Add', exact, self.constant(0.5)))

    def resize(self, sides: str, how: str) -> None:
        sizes = self(
            'Concat <axis = 0>',
            self('Shape <end = 2>', self._pictures),
            self('Cast <to = 7>', sides),
        )
        resized = self('Round', self(f'Resize <{how}>', self._pictures, '', '', sizes))
        self._pictures = self('Min', self('Relu', resized), self.constant(255))

    def centre(self, sides: Sequence[int], rounding: str) -> None:
        """Add black bars, or with negative ones, crop."""
        spare = self('Sub', self.constant(*sides), self.sides())
        first = self(rounding, self('Div', spare, self.constant(2)))
        none = self.constant(0, 0)
        pads = self('Concat <axis = 0>', none, first, none, self('Sub', spare, first))
        self._pictures = self('Pad', self._pictures, self('Cast <to = 7>', pads))

    def text(self, frames: int) -> str:
        last = self('Transpose <perm = [0, 2, 3, 1]>', self._pictures)
        body = '\n'.join([*self._lines, f'clip = Cast <to = 2> ({last})'])
        return (
            f'resizing (uint8[{frames}, height, width, 3] frames) => (uint8[] clip) {{\n{body}\n}}'
        )
