"""Time Kinetics-400's 400 bare names through our text encoder, and padded to 77 tokens.

Run it as `python -m benchmarks.text_encoder`. Both use ViT-B/16's text tower with the same random
weights. Each is timed once, tokenizing included, on names that no cache has seen.
"""

import argparse

import open_clip
import torch
from torch import Tensor

from benchmarks.measuring import best_seconds
from mmovar.catalog import Vocabulary, build_vocabulary
from mmovar.models.text_encoders import CLIPTextEncoder

# All at once, the padded activations would leave a CPU's cache and slow the baseline down.
PADDED_BATCH = 16
ONCE = 1e-9


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--threads', type=int, default=1, help='CPU threads')
    parser.add_argument('--device', default='cpu', help='cpu or cuda')
    flags = parser.parse_args()
    torch.set_num_threads(flags.threads)
    encoder = CLIPTextEncoder(dict(weights='random')).to(flags.device).eval()

    def ours(vocabulary: Vocabulary) -> Tensor:
        return encoder(vocabulary).embeddings

    def padded(vocabulary: Vocabulary) -> Tensor:
        tokens = open_clip.tokenize([prompt for (prompt,) in vocabulary.prompts]).to(flags.device)
        batches = tokens.split(PADDED_BATCH)
        return torch.cat([encoder.tower.encode_text(batch, normalize=True) for batch in batches])

    for embed in (ours, padded):
        embed(Vocabulary(('warming up',)))
    names = build_vocabulary('k400', 'name')
    results: list[Tensor] = []
    fast = best_seconds(lambda: results.append(ours(names)), flags, ONCE)
    slow = best_seconds(lambda: results.append(padded(names)), flags, ONCE)
    print(f'{len(names)} names, {flags.device}, threads={flags.threads}')
    print(f'mmovar {fast:.2f} s, open_clip {slow:.2f} s: {slow / fast:.1f} times faster')
    print(f'Largest difference between the embeddings: {(results[0] - results[1]).abs().max():.1e}')


if __name__ == '__main__':
    main()
