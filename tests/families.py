"""Small random models of the families besides CLIP, saved as their publishers save them."""

import json
import string

import open_clip
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, processors

from tests.tiny import SIZE, perturb

CONTEXT = 24
_TOKENS = ['<pad>', '</s>', '<unk>', ' ', *string.ascii_lowercase]
_TRUNK = dict(img_size=SIZE, patch_size=4, embed_dim=16, depth=2, num_heads=2)
_TEXT = dict(context_length=CONTEXT, width=8, heads=2, layers=1)


def shrunk(name, trunk=(), text=()):
    """Return one of open_clip's architectures with only its sizes changed."""
    settings = open_clip.get_model_config(name)
    settings['vision_cfg'].update(image_size=SIZE, timm_model_kwargs=_TRUNK | dict(trunk))
    settings['text_cfg'].update(_TEXT | dict(text))
    return settings | dict(embed_dim=16 if 'SigLIP' in name else 8)


SIGLIP = shrunk('ViT-B-16-SigLIP', text=dict(vocab_size=len(_TOKENS)))
SIGLIP2 = shrunk('ViT-B-16-SigLIP2', text=dict(vocab_size=len(_TOKENS)))
PE_CORE = shrunk('PE-Core-B-16', trunk=dict(attn_pool_num_heads=2))
EVA = shrunk('EVA02-B-16')


def letter_ids(text, pad_id):
    """What the tokenizer of :func:`write_tokenizer` gives for clean text."""
    ids = [*map(_TOKENS.index, text[: CONTEXT - 1]), 1]
    return ids + [pad_id] * (CONTEXT - len(ids))


def write_tokenizer(folder, pad_token):
    """Write a tokenizer with a token for each lower-case letter."""
    ids = {token: index for index, token in enumerate(_TOKENS)}
    tokenizer = Tokenizer(models.BPE(ids, [], unk_token='<unk>'))
    tokenizer.post_processor = processors.TemplateProcessing(
        '$A </s>', special_tokens=[('</s>', 1)]
    )
    tokenizer.enable_padding(length=64)  # Some published files set their own.
    tokenizer.save(str(folder / 'tokenizer.json'))
    (folder / 'tokenizer_config.json').write_text(json.dumps(dict(pad_token=pad_token)))


def write_open_clip(folder, architecture):
    """Save a model as open_clip publishes it, and return open_clip's own module."""
    torch.manual_seed(2)
    settings = {key: value for key, value in architecture.items() if key != 'custom_text'}
    model = perturb(open_clip.CustomTextCLIP(**settings), 0.2).eval()
    folder.mkdir(exist_ok=True)
    save_file(model.state_dict(), folder / 'open_clip_model.safetensors')
    pictures = dict(mean=[0.5] * 3, std=[0.5] * 3, resize_mode='squash')
    config = dict(model_cfg=architecture, preprocess_cfg=pictures)
    (folder / 'open_clip_config.json').write_text(json.dumps(config))
    if 'hf_tokenizer_name' in architecture['text_cfg']:
        write_tokenizer(folder, '<pad>')
    return model


def write_siglip(folder, **saving):
    """Save a SigLIP as transformers does, and return transformers' own module."""
    from transformers import SiglipConfig, SiglipModel

    torch.manual_seed(2)
    tower = dict(hidden_size=16, intermediate_size=40, num_attention_heads=2)
    text = dict(vocab_size=len(_TOKENS), max_position_embeddings=CONTEXT, num_hidden_layers=1)
    config = SiglipConfig(
        vision_config=dict(tower, image_size=SIZE, patch_size=4, num_hidden_layers=2),
        text_config=dict(tower, **text, bos_token_id=None, eos_token_id=1),
    )
    model = perturb(SiglipModel(config), 0.2).eval()
    model.save_pretrained(folder, **saving)
    write_tokenizer(folder, '</s>')
    (folder / 'preprocessor_config.json').write_text(json.dumps(dict(image_mean=[0.5] * 3)))
    return model
