"""A stand-in for the hub, whose repositories are folders."""

import os

import huggingface_hub
from huggingface_hub import constants
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

OPENAI_CLIP = 'timm/vit_base_patch16_clip_224.openai'


def serve(monkeypatch, repositories, cached=()):
    """Serve ``{name: folder}``, with no connection to any other. Return the files asked for.

    ``cached`` are the names of files that have been downloaded before, from ``{name: folder}``.
    """
    asked = []

    def download(name, filename, **options):
        asked.append(filename)
        if name not in repositories:
            raise LocalEntryNotFoundError('not cached') from ConnectionError('no route to host')
        if not (repositories[name] / filename).is_file():
            raise EntryNotFoundError(filename)
        return str(repositories[name] / filename)

    def from_cache(name, filename, revision):
        is_there = name in cached and (cached[name] / filename).is_file()
        return str(cached[name] / filename) if is_there else None

    monkeypatch.setattr(constants, 'HF_HUB_CACHE', os.devnull)  # It has this machine's commits.
    monkeypatch.setattr(huggingface_hub, 'hf_hub_download', download)
    monkeypatch.setattr(huggingface_hub, 'try_to_load_from_cache', from_cache)
    return asked
