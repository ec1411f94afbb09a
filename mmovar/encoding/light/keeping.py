"""Leave a whole model's light one in the store, if it has one."""

from contextlib import suppress

import numpy as np

from mmovar.catalog import Vocabulary
from mmovar.encoding.label_cache import PROBE, LabelCache
from mmovar.encoding.light.model import TOWER, LightModel, Unfit
from mmovar.encoding.light.pictures import Pictures
from mmovar.encoding.light.text import TOKENIZER, TextTower, with_checks
from mmovar.encoding.model import Model
from mmovar.encoding.runtimes.precisions import Int8Runtime
from mmovar.models.heads import CosineHead
from mmovar.models.text_encoders import CLIPTextEncoder
from mmovar.store.cache import Cache
from mmovar.video.source import Source

_VIEWS = 'mmovar.Letterbox', 'mmovar.Scale'


def keep_light(model: Model, key: str, with_pictures: bool = False) -> None:
    recognizer, encoder = model.recognizer, model.recognizer.text_encoder
    if (type(encoder), type(recognizer.head)) != (CLIPTextEncoder, CosineHead):
        return
    # A tower that proves damaged is deleted, so one that is there needs no hashing or probing.
    if not with_pictures and (kept := LightModel.find(key)) and Cache(kept.folder).has(TOWER):
        return
    pictures = _pictures(model) if with_pictures else None
    if with_pictures and not pictures:
        return
    cache, probe = LabelCache(encoder, model.title).found
    if not cache.folder:
        return
    block = encoder.tower.transformer.resblocks[0]
    text = TextTower(
        depth=len(encoder.tower.transformer.resblocks),
        heads=block.attn.num_heads,
        eps=block.ln_1.eps,
        gelu=getattr(block.mlp.gelu, 'approximate', 'quick'),
        context_length=encoder.most_tokens,
        vocabulary_size=encoder.tower.vocab_size,
        is_causal=not encoder.family.needs_padding,
        tokenizer=encoder.tokenizer_record,
    )
    light = LightModel(
        folder=cache.folder,
        text=text,
        probe=probe.embeddings[0].tolist(),
        logit_scale=probe.logit_scale.item(),
        prompts=model.prompts,
        pictures=pictures,
    )

    def check_and_keep() -> None:
        light.embed(Vocabulary((PROBE,)))
        light.keep(key)

    try:
        check_and_keep()
    except Unfit:
        tensors = encoder.tower.state_dict() | {TOKENIZER: encoder.tokenizer_file}
        weights = {name: it.cpu().numpy() for name, it in tensors.items() if it is not None}
        cache.write_file(TOWER, with_checks(weights))
        with suppress(Unfit):  # It is of a kind that NumPy's doesn't follow.
            check_and_keep()


def _pictures(model: Model) -> Pictures | None:
    """Return the model's view, if it is plain and its frames go through an int8 encoder."""
    load, view, *_ = model.description.test_pipeline
    is_plain = view['type'] in _VIEWS and model.recognizer.head.average == 'embeddings'
    if not (is_plain and model.fewest_frames and isinstance(model.runtime, Int8Runtime)):
        return None
    noise = Source(np.random.default_rng(0).integers(256, size=(99, 30, 50, 3), dtype=np.uint8))
    batch = dict(inputs=[model.preprocessor.read(noise)], data_samples=None)
    expected = model.recognizer.data_preprocessor(batch)['inputs'][0]
    encoder = model.runtime.cache_for(expected[:1, :, :1].shape, model.recognizer.request)
    if not (encoder and encoder.folder) or model.preprocessor.regions or load.get('stride'):
        return None
    pictures = Pictures(
        frames=model.preprocessor.num_frames,
        short_side=model.preprocessor.short_side,
        size=expected.shape[-1],
        squash=view.get('interpolation'),
        encoder=encoder.folder.name,
        **{key: model.recognizer.preprocessing[key] for key in ('mean', 'std')},
    )
    actual = np.concatenate(list(map(pictures.inputs, pictures.read(noise))), axis=2)
    return pictures if np.array_equal(actual, expected.numpy()) else None
