"""What a model is. A checkpoint stores this, and training, testing and prediction read it."""

import inspect
import json
import re
import warnings
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from typing import Any

from mmengine.config import Config

from mmovar import __version__
from mmovar.config.recognizers import is_open_vocabulary, training_classes_of, with_training_classes
from mmovar.errors import InputError, WeightsError
from mmovar.layers.clip_block import heads_for
from mmovar.models.clip_source import (
    CLIPSource,
    brings_architecture,
    is_a_place,
    is_at_hand,
)
from mmovar.models.encoders.architecture import network_of, resolve_architecture
from mmovar.models.encoders.names import at_revision, full_name, split_revision
from mmovar.models.parts import preprocessing_for
from mmovar.registry import MODELS
from mmovar.store.migrations import CHECKPOINT_FORMAT, migrated
from mmovar.store.records import differences, leaves
from mmovar.video.source import Source

_STORED_AS_THEY_ARE = ('version', 'test_pipeline', 'prompts', 'as_published', 'beta')
_OF_THE_DATA = ('classes', 'fitted_on')
# These are options of testing, or matter only to training, speed or memory.
_FREE_TO_CHANGE = re.compile(
    r'(format|version|beta)$|(classes|fitted_on)\.'
    r'|model\.(type|clip|distiller|max_clip_share|interpolated_weight)'
    r'|.*\.(recompute|chunk_size|backend|frozen|train_tokens|sampler|shortlist|predict_with'
    r'|label_smoothing|shares|published_shares|as_published|blending|num_clips)\b'
)
# A neck's weights mean nothing under other values of these, so a checkpoint keeps its own.
_FED_TO_NECK: dict[str, dict[str, Any]] = dict(
    backbone=dict(patches='tokens'),
    neck=dict(word_map=True, input_gain=10.0, output_gain=3.0, offset_gain=1000.0),
)


@dataclass(frozen=True)
class Encoder:
    """The pre-trained towers: all that builds them, and where their weights came from."""

    architecture: dict[str, Any]
    weights: str
    revision: str | None = None

    @classmethod
    def of(cls, source: CLIPSource) -> 'Encoder':
        return cls(source.architecture, source.weights, source.revision)

    def at(self, weights: str) -> 'Encoder':
        """Return it with its weights named otherwise. The same repository keeps its commit."""
        revision = split_revision(weights)[1]
        if full_name(weights) == self.weights:
            return replace(self, revision=revision or self.revision)
        return replace(self, weights=split_revision(weights)[0], revision=revision)


@dataclass(frozen=True)
class ModelDescription:
    """A model, and how it expects videos and labels.

    Attributes:
        parts: The recognizer's config without its encoder, and with the normalisation spelled out.
        encoder: None for a stock recognizer.
        test_pipeline: The transforms from a file to a clip.
        prompts: As for :func:`mmovar.catalog.build_vocabulary`.
        as_published: The lineage whose set-up it was trained in, if any.
        beta: The fine-tuned share, if the encoders have been mixed with the pre-trained ones.
        version: The release that made it.
        classes: The names in a user's own data, if it was fitted on such.
        fitted_on: The content digest of each of those videos.
        regions: The ``zones`` and the ``zoom`` that it looks through, if any.
    """

    parts: dict[str, Any]
    encoder: Encoder | None
    test_pipeline: list[dict[str, Any]]
    prompts: Any = None
    as_published: str | None = None
    beta: float | None = None
    version: str = __version__
    classes: tuple[str, ...] = ()
    fitted_on: tuple[str, ...] = ()
    regions: dict[str, Any] | None = None

    @classmethod
    def of(cls, config: Config, stored: 'ModelDescription | None' = None) -> 'ModelDescription':
        """Describe a config's model, which takes its encoder from a ``stored`` one if given."""
        dataset = (config.get('test_dataloader') or {}).get('dataset', {})
        pipeline = dataset.get('pipeline') or config.get('test_pipeline') or []
        attached = [step for step in pipeline if 'AttachVocabulary' in str(step['type'])]
        parts, encoder = dict(config.model), None
        if is_open_vocabulary(parts):
            clip, given = parts.pop('clip'), parts.get('data_preprocessor')
            if stored is None:
                source = CLIPSource(**clip)
                encoder = Encoder.of(source)
            else:
                encoder, trained = stored.encoder_at(clip), stored.parts['data_preprocessor']
                source = CLIPSource(**asdict(encoder), deferred=True)
                given = {key: trained[key] for key in ('mean', 'std')} | (given or {})
            parts['data_preprocessor'] = preprocessing_for(source, given)
        steps = [step for step in pipeline if step not in attached]
        prompts = (attached[-1] if attached else dataset).get('prompts')
        own = cls(deepcopy(parts), encoder, deepcopy(steps), prompts, config.get('as_published'))
        return replace(own, fitted_on=stored.fitted_on) if stored else own

    @classmethod
    def from_dict(cls, entry: Mapping[str, Any]) -> 'ModelDescription':
        """Read a checkpoint's ``mmovar`` entry. Nothing that it names is imported or built."""
        entry = migrated(_plain(entry))
        parts = dict(entry['model'])
        clip = parts.pop('clip', None)
        encoder = (
            None
            if clip is None
            else Encoder(clip['architecture'], clip['weights'], clip.get('revision'))
        )
        rest = {key: entry[key] for key in _STORED_AS_THEY_ARE}
        rest |= {key: tuple(map(str, entry.get(key, ()))) for key in _OF_THE_DATA}
        return cls(parts, encoder, **rest, regions=entry.get('regions'))

    def to_dict(self) -> dict[str, Any]:
        model = self.parts | (dict(clip=asdict(self.encoder)) if self.encoder else {})
        rest = {key: getattr(self, key) for key in _STORED_AS_THEY_ARE + _OF_THE_DATA}
        rest |= dict(regions=self.regions) if self.regions else {}
        return _plain(dict(format=CHECKPOINT_FORMAT, model=model, **rest))

    def with_parts(self, **parts: Any) -> 'ModelDescription':
        return replace(self, parts=self.parts | parts)

    def having_seen(self, classes: Iterable[str], videos: Iterable[str]) -> 'ModelDescription':
        """Note what it is fitted on, so that no evaluation takes those videos for new ones."""
        seen = {*self.fitted_on, *filter(None, (Source(video).content() for video in videos))}
        return replace(self, classes=tuple(classes), fitted_on=tuple(sorted(seen)))

    def encoder_at(self, clip: Mapping[str, Any]) -> Encoder:
        """Return the encoder, at the place that a config's ``clip`` names if its own is no more.

        Teachers and ensembling need the weights that were fine-tuned.
        """
        if self.encoder is None:
            raise WeightsError(f'The checkpoint is of {self.parts["type"]}, with no text encoder.')
        named = at_revision(clip.get('weights', ''), clip.get('revision'))
        original = self.encoder.weights
        has_moved = is_a_place(original) and not is_at_hand(original)
        is_named = named and (is_at_hand(named) or has_moved or full_name(named) == original)
        return self.encoder.at(named) if is_named else self.encoder

    def check_same_model(self, other: 'ModelDescription') -> None:
        """Refuse another model whose weights could fit this one's but mean something else."""
        ours, theirs = self.encoder, other.encoder
        if ours and theirs and network_of(ours.architecture) != network_of(theirs.architecture):
            raise _another_model(
                f"its CLIP has another architecture than the config's, and came from "
                f'{ours.weights!r}. Give --model, or set model.clip, as in training'
            )
        for slot, stored, built in [
            ('recognizer', self.parts['type'], other.parts['type']),
            ('backbone', self.parts['backbone']['type'], other.parts['backbone']['type']),
        ]:
            if stored != built and (slot == 'backbone' or (ours is None) != (theirs is None)):
                raise _another_model(
                    f"its {slot} is {stored}, and the config's is {built}. Use the config that it "
                    'was trained with; to fine-tune from it, set start_from'
                )

    def for_config(self, config: Config) -> 'ModelDescription':
        """Describe the config's model as it is built to take this one's weights, if it can."""
        built = asked = ModelDescription.of(config, self)
        trained_on = training_classes_of(self.parts)
        built = replace(built, parts=with_training_classes(built.parts, lambda: trained_on))
        clip = config.model.get('clip', {})
        comes_from_elsewhere = config.get('start_from') or brings_architecture(
            clip.get('weights', '')
        )
        if built.encoder and 'architecture' in clip and not comes_from_elsewhere:
            architecture = resolve_architecture(clip['architecture'])
            asked = replace(built, encoder=replace(built.encoder, architecture=architecture))
        self.check_same_model(asked)
        return built

    def for_testing(self, config: Config) -> 'ModelDescription':
        """As :meth:`for_config`, but with an adapted head, whose classes no config can foresee."""
        built = self.feeding_the_neck_alike(self.for_config(config))
        heads = [each.parts.get('head', {}).get('type') for each in (self, built)]
        is_adapted = heads == ['mmovar.AdaptedHead', 'mmovar.CosineHead']
        return built.with_parts(head=self.parts['head']) if is_adapted else built

    def other_patches_in(self, other: 'ModelDescription') -> str:
        """Say how ``other`` would feed this model's neck otherwise than its training did."""
        necks = [(each.parts.get('neck') or {}).get('type') for each in (self, other)]
        if necks[0] is None or necks[0] != necks[1]:
            return ''
        then, now = (
            {
                f'model.{slot}.{key}': each.parts[slot].get(key, default)
                for slot, defaults in _FED_TO_NECK.items()
                for key, default in defaults.items()
            }
            for each in (self, other)
        )
        return '; '.join(differences(then, now))

    def feeding_the_neck_alike(self, other: 'ModelDescription') -> 'ModelDescription':
        """Return ``other`` with the patches and the gains that this neck was trained on."""
        if not (changes := self.other_patches_in(other)):
            return other
        warnings.warn(f'In the config, {changes}. The checkpoint keeps its own.', stacklevel=2)
        slots = {
            slot: {key: value for key, value in other.parts[slot].items() if key not in keys}
            | {key: value for key, value in self.parts[slot].items() if key in keys}
            for slot, keys in _FED_TO_NECK.items()
        }
        return other.with_parts(**slots)

    def training_the_same_weights(self, other: 'ModelDescription') -> 'ModelDescription':
        """Return ``other`` with the token table as here, so that this optimizer's state fits it."""
        then, now = (each.parts['text_encoder'] for each in (self, other))
        if (trained := then.get('train_tokens', False)) == now.get('train_tokens', False):
            return other
        return other.with_parts(text_encoder=now | dict(train_tokens=trained))

    def changes_in(self, other: 'ModelDescription') -> list[str]:
        """Say what another does otherwise. The weights fit both, but may score far worse there."""
        return differences(self._settings(), other._settings())

    def _settings(self) -> dict[str, Any]:
        """Return what affects the scores. To spell out a default changes nothing."""
        entry: dict[str, Any] = self.to_dict() | dict(prompts=self.prompts or 'name')
        for part in entry['model'].values():
            name = str(part.get('type')) if isinstance(part, dict) else ''
            # MODELS.get would import whatever module a checkpoint names.
            if kind := MODELS.module_dict.get(name.removeprefix('mmovar.')):
                for key, parameter in inspect.signature(kind).parameters.items():
                    if key == 'heads' and self.encoder and not part.get(key, parameter.default):
                        part[key] = heads_for(self.encoder.architecture['embed_dim'])
                    if key in part and part[key] == parameter.default:
                        del part[key]
        return {key: value for key, value in leaves(entry) if not _FREE_TO_CHANGE.match(key)}


def _another_model(reason: str) -> WeightsError:
    return WeightsError(f"The checkpoint is another model's: {reason}.")


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=_refuse_object))


def _refuse_object(value: object) -> None:
    raise InputError(
        f'A checkpoint stores its config as plain data, which {value!r} is not. '
        'Name parts by their registered names, and give paths as strings.'
    )
