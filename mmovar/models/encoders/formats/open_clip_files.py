"""open_clip's formats: a folder or repository with its config, a bare file, and a tag."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import open_clip
import torch
from torch import Tensor

from mmovar.errors import WeightsError
from mmovar.models.encoders.architecture import INPUTS, is_classic, name_of, resolve_architecture
from mmovar.models.encoders.formats.origin import (
    TOKENIZER_FILE,
    Description,
    Origin,
    describe_tokenizer,
    read_weights,
)
from mmovar.models.encoders.names import OPEN_CLIP_CONFIG, WAY_OUT
from mmovar.models.encoders.places import (
    COMMIT,
    DownloadError,
    Folder,
    Place,
    Repository,
    download_error,
)

_WEIGHT_FILES = ('open_clip_model.safetensors', 'open_clip_pytorch_model.bin')
# How the token table of ViT-B/32 and of ViT-B/16 begins. Fine-tuning hardly moves it.
_OPENAIS_TOKENS = torch.tensor(
    [
        [-0.0039, -0.0063, 0.0074, 0.0370, 0.0040, -0.0190],
        [0.0177, 0.0010, -0.0088, -0.0269, 0.0172, -0.0151],
    ]
)


class _OpenClipOrigin(Origin):
    """What the three share. ``place`` is where a tokenizer is looked for first."""

    def __init__(
        self, settings: Mapping[str, Any], preprocessing: Mapping[str, Any], place: Place | None
    ) -> None:
        self._settings = resolve_architecture(settings)
        self._preprocessing = preprocessing
        self._place = place

    def describe(self) -> Description:
        settings, given = self._settings, self._preprocessing
        if is_classic(settings):
            return Description(settings, given)
        if INPUTS not in settings:
            inputs = pictures_of(given or _usual_preprocessing(settings))
            if settings['text_cfg'].get('hf_tokenizer_name'):
                options = settings['text_cfg'].get('tokenizer_kwargs') or {}
                clean = options.get('clean', 'whitespace')
                inputs['tokenizer'] = describe_tokenizer(self._tokenizer_place(), clean)
            settings = {**settings, INPUTS: inputs}
        return Description(settings, settings[INPUTS])

    def tokenizer(self) -> bytes:
        return self._tokenizer_place().first(TOKENIZER_FILE).read_bytes()

    def _tokenizer_place(self) -> Place:
        name = self._settings['text_cfg'].get('hf_tokenizer_name')
        if self._place and (not name or self._place.find(TOKENIZER_FILE)):
            return self._place
        return Repository(name)


class OpenClipFolder(_OpenClipOrigin):
    """What open_clip publishes on the hub."""

    def __init__(self, place: Place) -> None:
        stored = place.settings(OPEN_CLIP_CONFIG)
        super().__init__(stored.get('model_cfg', {}), stored.get('preprocess_cfg', {}), place)
        self._files = place

    def revision(self) -> str | None:
        return self._files.revision

    def weights(self) -> dict[str, Tensor]:
        return _renamed(read_weights(self._files.first(*_WEIGHT_FILES)))


class OpenClipFile(_OpenClipOrigin):
    """Weights alone, of an architecture that the user names."""

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        super().__init__(settings, {}, Folder(path.parent))
        self._path = path

    def weights(self) -> dict[str, Tensor]:
        state = read_weights(self._path)
        if not self._settings.get('quick_gelu') and _is_openais(state):
            raise WeightsError(
                f"{self._path} has OpenAI's weights, which were trained with another activation "
                'than this architecture has. Add -quickgelu to its name, as in ViT-B-32-quickgelu.'
            )
        return _renamed(state)


class OpenClipTag(_OpenClipOrigin):
    """Weights that open_clip knows by a tag. ``name`` is its name for the architecture."""

    def __init__(
        self, tag: str, name: str | None, settings: Mapping[str, Any], revision: str | None
    ) -> None:
        # Tags belong to names, and a checkpoint stores only the settings.
        self._tag, self._name = tag, name or name_of(settings)
        self._record = tag_record(self._name, tag, settings)
        repository, _, filename = self._record.get('hf_hub', '').rpartition('/')
        self._repository = Repository(repository, revision) if repository else None
        self._filenames = [filename] if filename else _WEIGHT_FILES
        super().__init__(settings, self._record, None)

    def revision(self) -> str | None:
        if not (repository := self._repository):
            return None
        if not COMMIT.fullmatch(repository.revision or ''):
            with suppress(DownloadError):  # A small file settles it as well as the weights would.
                repository.find(repository.downloaded(*self._filenames) or OPEN_CLIP_CONFIG)
        return repository.revision

    def weights(self) -> dict[str, Tensor]:
        if not self._record:
            tags = ', '.join(open_clip.list_pretrained_tags_by_model(self._name)) or 'none'
            raise WeightsError(
                f'The weights {self._tag!r} are neither a file nor a tag of this architecture '
                f'(its tags: {tags}). {WAY_OUT}'
            )
        return _renamed(read_weights(self._download()))

    def _download(self) -> Path:
        if self._repository:
            return self._repository.first(*self._filenames)
        try:
            return Path(open_clip.download_pretrained(self._record))
        except OSError as error:
            raise download_error(self._record['url'], error) from error


def tag_record(name: str, tag: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return what open_clip knows of a tag, unless its weights fit but need another GELU."""
    record = open_clip.get_pretrained_cfg(name, tag)
    needs_quick = record.get('quick_gelu', False)
    if record and needs_quick != settings.get('quick_gelu', False):
        right = name.removesuffix('-quickgelu') + '-quickgelu' * needs_quick
        raise WeightsError(
            f'The weights {tag!r} were trained with another activation than {name} has. '
            f"Name it '{right}', in model.clip.architecture or wherever you named it."
        )
    return record


def pictures_of(preprocessing: Mapping[str, Any]) -> dict[str, Any]:
    """Return what open_clip's ``preprocess_cfg`` means, as an architecture's ``inputs``."""
    return dict(
        mean=list(preprocessing.get('mean', open_clip.OPENAI_DATASET_MEAN)),
        std=list(preprocessing.get('std', open_clip.OPENAI_DATASET_STD)),
        squash=preprocessing.get('resize_mode') == 'squash',
        # Its third choice, 'random', is bicubic in testing.
        interpolation='bilinear' if preprocessing.get('interpolation') == 'bilinear' else 'bicubic',
    )


def _usual_preprocessing(settings: Mapping[str, Any]) -> Mapping[str, Any]:
    """A bare file says nothing of its pictures, so go by its architecture's published weights."""
    name = name_of(settings)
    tags = open_clip.list_pretrained_tags_by_model(name)
    return open_clip.get_pretrained_cfg(name, tags[0]) if tags else {}


def _is_openais(state: Mapping[str, Tensor]) -> bool:
    """Its own files keep their resolution among the weights, and copies keep their token table."""
    if 'input_resolution' in state:
        return True
    first = state.get('token_embedding.weight', torch.zeros(1, 6))[0, :6].float()
    return any(torch.allclose(first, row, atol=1e-3) for row in _OPENAIS_TOKENS[:, : len(first)])


def _renamed(state: dict[str, Tensor]) -> dict[str, Tensor]:
    for setting in ('input_resolution', 'context_length', 'vocab_size'):
        state.pop(setting, None)  # OpenAI's files keep these among the weights.
    # CustomTextCLIP has the same text tower one level down.
    return {name.removeprefix('text.'): weight for name, weight in state.items()}
