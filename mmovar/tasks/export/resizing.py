"""A test pipeline's scaling and cropping as ONNX, rounding as its libraries do."""

from collections.abc import Sequence

from mmovar.encoding.model import Model
from mmovar.errors import WeightsError
from mmovar.video.picture import MILD_REDUCTION

_AVERAGING = 'mode = "linear", antialias = 1'
_PILLOWS = dict(bicubic='mode = "cubic", cubic_coeff_a = -0.5', bilinear='mode = "linear"')
_PACKING = ('FormatShape', 'PackActionInputs')


def resizing_of(model: Model) -> str:
    """Spell the pipeline's scaling and cropping in ONNX's text, from ``frames`` to ``clip``."""
    view, graph = model.preprocessor, _Graph()
    if view.short_side:
        size = graph.scaled(view.short_side, 'ReduceMin')
        # As in decoding, a large reduction averages all the pixels, and a mild one takes two.
        is_large = graph(
            'Greater', graph.sides(), graph('Mul', size, graph.constant(MILD_REDUCTION))
        )
        graph.resize(graph('Where', is_large, size, graph.sides()), _AVERAGING)
        graph.as_opencv(size)
    for step in view.finishing:
        kind = type(step).__name__
        if kind == 'Letterbox':
            graph.as_pillow(graph.scaled(step.crop_size, 'ReduceMax'))
            graph.centre([step.crop_size] * 2, 'Round')
        elif kind == 'Scale' and step.interpolation in _PILLOWS:
            square = graph.constant(step.size, step.size)
            sides = graph.scaled(step.size, 'ReduceMin', 0) if step.keep_ratio else square
            graph.as_pillow(sides, step.interpolation)
        elif kind == 'CenterCrop':
            graph.centre(step.crop_size[::-1], 'Ceil')
        elif kind == 'Resize' and not step.keep_ratio and step.interpolation == 'bilinear':
            graph.as_opencv(graph.constant(*step.scale[::-1]))
        elif (
            kind == 'Resize'
            and max(step.scale) == float('inf')
            and step.interpolation == 'bilinear'
        ):
            graph.as_opencv(graph.scaled(min(step.scale), 'ReduceMin'))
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

    def scaled(self, side: float, which: str, rounding: float = 0.5) -> str:
        """Return the sides in the same proportions, with the shorter or the longer one given."""
        exact = self(
            'Div', self('Mul', self.sides(), self.constant(side)), self(which, self.sides())
        )
        return self('Floor', self('Add', exact, self.constant(rounding)))

    def resize(self, sides: str, how: str) -> None:
        sizes = self(
            'Concat <axis = 0>',
            self('Shape <end = 2>', self._pictures),
            self('Cast <to = 7>', sides),
        )
        exact = self(f'Resize <{how}>', self._pictures, '', '', sizes)
        resized = self('Floor', self('Add', exact, self.constant(0.5)))
        self._pictures = self('Min', self('Relu', resized), self.constant(255))

    def as_pillow(self, sides: str, interpolation: str = 'bicubic') -> None:
        """It rounds once the rows are scaled, and again after the columns."""
        how = f'{_PILLOWS[interpolation]}, antialias = 1, exclude_outside = 1'
        is_width = self('Greater', self.constant(0, 1), self.constant(0))
        self.resize(self('Where', is_width, sides, self.sides()), how)
        self.resize(sides, how)

    def as_opencv(self, sides: str) -> None:
        """Its bilinear filter works in integers, whose rounding a detector notices."""

        def exact(name: str) -> str:
            return self('Cast <to = 11>', name)

        def shifted(name: str, bits: int) -> str:
            return self('Floor', self('Div', name, exact(self.constant(2**bits))))

        def taps(pictures: str, axis: int) -> list[str]:
            side = self(f'Constant <value_int = {axis - 2}>')
            old, new = (self('Gather', each, side) for each in (self.sides(), sides))
            zero, one, half = (self(f'Constant <value_float = {it}>') for it in (0.0, 1.0, 0.5))
            centres = exact(self('Add', self('Range', zero, new, one), half))
            places = self(
                'Sub', self('Mul', centres, self('Div', exact(old), exact(new))), exact(half)
            )
            first = self('Floor', places := self('Cast <to = 1>', places))
            share, weighed = self('Sub', places, first), []
            shape = self(f'Constant <value_ints = {[-1, 1][: 4 - axis]}>')
            for row, part in ((first, self('Sub', one, share)), (self('Add', first, one), share)):
                row = self('Cast <to = 7>', self('Clip', row, zero, self('Sub', old, one)))
                weight = self(
                    'Reshape', self('Round', self('Mul', part, self.constant(2048))), shape
                )
                weighed.append(
                    self('Mul', self(f'Gather <axis = {axis}>', pictures, row), exact(weight))
                )
            return weighed

        rows = shifted(self('Add', *taps(exact(self._pictures), 3)), 4)
        both = self('Add', *(shifted(each, 16) for each in taps(rows, 2)))
        self._pictures = self(
            'Cast <to = 1>', shifted(self('Add', both, exact(self.constant(2))), 2)
        )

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
