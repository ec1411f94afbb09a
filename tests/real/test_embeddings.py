"""Real models on real clips and prompts give what their own libraries give."""

import open_clip
import pytest
import torch
import torch.nn.functional as F
import transformers
from safetensors.torch import load_file

from mmovar.catalog import Vocabulary
from mmovar.catalog.vocabulary import build_vocabulary
from mmovar.models import FeatureRequest
from mmovar.models.backbones import CLIPBackbone
from mmovar.models.clip_source import CLIPSource
from mmovar.models.encoders.names import XCLIP
from mmovar.models.encoders.places import Repository
from mmovar.models.text_encoders import CLIPTextEncoder
from mmovar.video import read_frames
from tests.hub import OPENAI_CLIP
from tests.runs import ROOT

SHOWN = 'a screenshot of a web page'
PROMPTS = [
    *(prompt for (prompt,) in build_vocabulary('hmdb51', 'described').prompts[::17]),
    SHOWN,
    "A video of Someone's  hand-stand, in a café!",
]
pytestmark = pytest.mark.usefixtures('no_gradients')


@pytest.fixture
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope='module')
def frames():
    """Two screenshots with real footage, ``[H, W, 3]``, which need no data set."""
    return [read_frames(ROOT / 'docs/images' / name, [0])[0] for name in ('page.jpg', 'search.jpg')]


def encode(source, pixels):
    video = CLIPBackbone(source).extract(pixels[:, :, None], FeatureRequest(patches=True))
    text = CLIPTextEncoder(source)(Vocabulary(tuple(PROMPTS)))
    return video.frames[:, 0], video.patches.flatten(1, 3), text


def assert_agree(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def unit(embeddings):
    return F.normalize(embeddings, dim=-1)


def test_siglip_agrees_with_transformers(frames):
    source = CLIPSource(weights='siglip')
    folder = Repository('google/siglip-base-patch16-224').first('config.json').parent
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    assert (source.mean, source.std) == (list(processor.image_mean), list(processor.image_std))
    pixels = processor(frames, return_tensors='pt').pixel_values
    image, patches, text = encode(source, pixels)

    # SiglipTokenizer itself needs sentencepiece.
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / 'tokenizer.json'), pad_token='</s>'
    )
    tokens = tokenizer(PROMPTS, padding='max_length', max_length=64, return_tensors='pt').input_ids
    model = transformers.SiglipModel.from_pretrained(folder)
    theirs = model(input_ids=tokens, pixel_values=pixels)
    assert_agree(image, theirs.vision_model_output.pooler_output)
    assert_agree(text.embeddings, theirs.text_embeds)
    logits = text.logit_scale * unit(image) @ text.embeddings.T + text.logit_bias
    assert_agree(logits, theirs.logits_per_image)
    alone = theirs.vision_model_output.last_hidden_state.flatten(0, 1)[:, None]
    assert_agree(unit(patches).flatten(0, 1), unit(model.vision_model.head(alone)))
    assert logits[0].argmax() == PROMPTS.index(SHOWN)


def test_xclips_towers_agree_with_transformers_clip(frames):
    source = CLIPSource(weights='xclip-towers')
    folder = Repository(XCLIP).first('config.json').parent
    processor = transformers.VideoMAEImageProcessor.from_pretrained(folder)
    assert (source.mean, source.std) == (list(processor.image_mean), list(processor.image_std))
    pixels = processor(frames, return_tensors='pt').pixel_values[0]
    image, patches, text = encode(source, pixels)

    tokenizer = transformers.CLIPTokenizer.from_pretrained('microsoft/xclip-base-patch32')
    model = transformers.CLIPModel.from_pretrained(
        folder, config=transformers.CLIPConfig(), key_mapping={'pre_layernorm': 'pre_layrnorm'}
    )
    theirs = model(**tokenizer(PROMPTS, padding=True, return_tensors='pt'), pixel_values=pixels)
    assert_agree(text.embeddings, theirs.text_embeds)
    assert_agree(text.logit_scale * unit(image) @ text.embeddings.T, theirs.logits_per_image)
    normed = model.vision_model.post_layernorm(theirs.vision_model_output.last_hidden_state)
    assert_agree(image, model.visual_projection(normed[:, 0]))
    assert_agree(unit(patches), unit(model.visual_projection(normed[:, 1:])))
    assert text.logit_bias is None


def test_openais_clip_agrees_with_open_clip(frames):
    source = CLIPSource(weights='clip')
    with torch.device('meta'):
        model = open_clip.CLIP(**open_clip.get_model_config('ViT-B-16-quickgelu'))
    weights = load_file(Repository(OPENAI_CLIP).first('open_clip_model.safetensors'))
    model.load_state_dict({name: each.float() for name, each in weights.items()}, assign=True)
    model.attn_mask = torch.full((77, 77), -torch.inf).triu(1)
    processor = transformers.CLIPImageProcessor()
    assert (source.mean, source.std) == (list(processor.image_mean), list(processor.image_std))
    pixels = processor(frames, return_tensors='pt').pixel_values
    image, _, text = encode(source, pixels)
    assert_agree(image, model.encode_image(pixels))
    assert_agree(text.embeddings, model.encode_text(open_clip.tokenize(PROMPTS), normalize=True))
    assert (image[0] @ text.embeddings.T).argmax() == PROMPTS.index(SHOWN)
