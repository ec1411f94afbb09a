"""A light model, and how it is found again."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub.constants import HF_HUB_CACHE
from pydantic import BaseModel
from safetensors import SafetensorError

import mmovar
from mmovar.catalog import Vocabulary
from mmovar.catalog.lists.classes import ClassSource
from mmovar.encoding.early_exit import nearest_seen, until_sure
from mmovar.encoding.label_cache import PROBE, stored_embeddings
from mmovar.encoding.labels import NEUTRAL_LABELS, Descriptions, vocabulary_for
from mmovar.encoding.light.pictures import Pictures
from mmovar.encoding.light.text import TextTower, softmax, unit
from mmovar.encoding.runtimes.session import MODEL, Session
from mmovar.errors import WeightsError
from mmovar.store.cache import Cache

TOWER, _TOLERANCE = 'tower', 1e-4


class Unfit(Exception):
    """What was stored is gone or damaged, so the whole model has to answer."""


class LightModel(BaseModel):
    """A model whose score is the cosine of a clip and a text.

    Attributes:
        folder: Its cache, which has the text tower's weights and any labels' embeddings.
        probe: The whole model's embedding of ``PROBE``, by which each use checks those weights.
    """

    folder: Path
    text: TextTower
    probe: list[float]
    logit_scale: float
    prompts: dict[str, Any]
    pictures: Pictures | None = None

    @classmethod
    def find(cls, key: str) -> 'LightModel | None':
        for found in Cache.holding(key):
            if record := found.read(key):
                stored = cls.model_validate_json(record['json'].tobytes())
                return stored.model_copy(update=dict(folder=found.folder))
        return None

    def keep(self, key: str) -> None:
        Cache(self.folder).write(
            key, dict(json=np.frombuffer(self.model_dump_json().encode(), 'u1'))
        )

    def directions(
        self,
        labels: ClassSource,
        prompt: str | None = None,
        descriptions: Descriptions = None,
        keeps: bool = False,
    ) -> np.ndarray:
        """Return what maps a unit vector to each label's logit, ``[K, D]``."""
        vocabulary = vocabulary_for(labels, self.prompts, descriptions, prompt)
        keeps = keeps or labels is NEUTRAL_LABELS
        found = stored_embeddings(Cache(self.folder), vocabulary, self.embed, keeps)
        return self.logit_scale * found

    def embed(self, vocabulary: Vocabulary) -> np.ndarray:
        probed = Vocabulary((*vocabulary.names, ''), (*vocabulary.class_prompts(), (PROBE,)))
        file = Cache(self.folder).file(TOWER)
        with suppress(OSError, SafetensorError, WeightsError):
            *embeddings, probe = self.text.embed(file, probed)
            if np.linalg.norm(probe - self.probe) <= _TOLERANCE:
                return np.stack(embeddings)
        with suppress(OSError):
            file.unlink()
        raise Unfit

    def scores(
        self, frames: np.ndarray, directions: np.ndarray, neutral: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As :meth:`mmovar.encoding.model.Model.score` does with an early exit."""
        pictures = self.pictures
        assert pictures
        encoded = cache(lambda time: self.session(pictures.inputs(frames[time]))[0][0, 0])

        def logits(count: int, words: np.ndarray = directions) -> np.ndarray:
            clip = unit(np.mean([encoded(time) for time in nearest_seen(len(frames), count)], 0))
            return (words @ clip).astype(float)[None]

        odds = logits(1) - np.logaddexp.reduce(logits(1, neutral), axis=1)
        own = np.exp(-np.logaddexp(0, -odds))
        return own if len(directions) == 1 else softmax(until_sure(logits, len(frames), 1)[1]), own

    @cached_property
    def session(self) -> Session:
        if self.pictures and (
            stored := Cache(self.folder.with_name(self.pictures.encoder)).read(MODEL)
        ):
            with suppress(ImportError, WeightsError):
                return Session(stored[MODEL].tobytes())
        raise Unfit


def key_of(name: str, *settings: Any) -> str:
    """Digest all that a model depends on. Files go by their stamps, so that none is read."""
    path, code = Path(name).expanduser(), Path(mmovar.__file__).parent
    files: Sequence[Path] = [path, *sorted(path.glob('*')), *sorted(code.rglob('*.py'))]
    stamps = [
        (str(it.absolute()), it.stat().st_size, it.stat().st_mtime_ns)
        for it in files
        if it.is_file()
    ]
    commits = [ref.read_text() for ref in sorted(Path(HF_HUB_CACHE).glob('*/refs/mmovar'))]
    gpus = os.environ.get('CUDA_VISIBLE_DEVICES'), Path('/dev/nvidiactl').exists()
    return (
        f'light-{sha256(ascii((name, settings, stamps, commits, gpus)).encode()).hexdigest()[:24]}'
    )
