"""Say how to get what an optional feature needs."""

from importlib.util import find_spec

from mmovar.errors import MmovarError

_MODULES = dict(
    onnx=('onnx', 'onnxruntime', 'onnxscript'), search=('lancedb',), serve=('fastapi', 'uvicorn')
)


def require(extra: str, but: str = '') -> None:
    if missing := [name for name in _MODULES[extra] if name != but and find_spec(name) is None]:
        raise MmovarError(
            f"This needs mmovar's {extra} extra. Get it with: pip install {' '.join(missing)}"
        )
