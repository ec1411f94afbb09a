"""What an adaptive shortlist costs in accuracy, and what large vocabularies cost in memory.

Run `mmovar demo`, then `python -m benchmarks.shortlist`. Times are CPU time on one thread.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import torch
from rich import box
from rich.console import Console
from rich.table import Table

from mmovar.catalog import build_vocabulary
from mmovar.demo.tiny_clip import ARCHITECTURE
from mmovar.inference.loading import load_model
from mmovar.inference.scorer import Scorer
from mmovar.models import VideoFeatures
from mmovar.models.necks import AdaptiveShortlist, SimilarityVolumeNeck
from mmovar.models.text_encoders import CLIPTextEncoder
from mmovar.video import find_videos

FIXED = (2, 4, 6, 8, 12)
COVERAGES = (0.9, 0.99, 0.999)
SMALL_NECK = dict(channels=16, heads=1, depth=1)


@torch.no_grad()
def accuracy_table(demo: Path) -> Table:
    """Score the base and the novel videos against the classes of both."""
    scorer = Scorer(load_model(demo / 'simva.pth', None, None), 'cpu')
    neck = scorer.volume_neck('A shortlist')
    videos = find_videos(demo / 'shapes/base') + find_videos(demo / 'shapes/novel')
    names, text = scorer.embed(sorted({video.parent.name for video in videos}))
    labels = torch.tensor([names.index(video.parent.name) for video in videos])
    clips = [scorer.encode([scorer.clips.read(video)]) for video in videos]
    priors = torch.cat([text.logit_scale * clip.clip @ text.embeddings.T for clip in clips])
    scorer.recognizer.score(clips[0], text)

    shortlists = {
        'All classes': None,
        **{f'Fixed, M={size}': AdaptiveShortlist(floor=size, cap=size) for size in FIXED},
        **{f'Adaptive, {share}, floor 2': AdaptiveShortlist(share, 2) for share in COVERAGES},
        'Adaptive, defaults': AdaptiveShortlist(),
    }
    header = ['Classes scored', 'True class kept %', 'Top-1 %', 'BaseAggregator ms a clip']
    table = Table(f'{len(videos)} videos, {len(names)} classes', *header, box=box.MARKDOWN)
    for name, shortlist in shortlists.items():
        neck.shortlist = shortlist
        start = time.process_time()
        logits = torch.cat([scorer.recognizer.score(clip, text) for clip in clips])
        seconds = time.process_time() - start
        chosen = [shortlist(prior) if shortlist else range(len(names)) for prior in priors]
        totals = (
            sum(map(len, chosen)),
            100 * sum(label in kept for label, kept in zip(labels.tolist(), chosen, strict=True)),
            100 * (logits.argmax(dim=1) == labels).sum().item(),
            1000 * seconds,
        )
        table.add_row(name, *(f'{total / len(videos):.1f}' for total in totals))
    return table


@torch.no_grad()
def score_one_clip(labels: int, shortlisted: bool) -> tuple[float, float]:
    """Return the seconds and the process's peak in MiB, from the labels' text to their logits."""
    width = ARCHITECTURE['embed_dim']
    encoder = CLIPTextEncoder(dict(architecture=ARCHITECTURE, weights='random')).eval()
    neck = SimilarityVolumeNeck(width, **SMALL_NECK).eval()  # type: ignore[arg-type]
    neck.shortlist = AdaptiveShortlist() if shortlisted else None
    video = VideoFeatures(torch.randn(1, 16, width), torch.randn(1, 16, 14, 14, width))
    start = time.process_time()
    neck(video, encoder(build_vocabulary([f'action {number}' for number in range(labels)])))
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def memory_table(sizes: list[int]) -> Table:
    """Score one clip of 16×14×14 patches with a small random model, in a new process each time."""
    table = Table('Labels', 'Shortlist', 'Seconds', 'Peak MiB', box=box.MARKDOWN)
    for shortlisted, labels in product((False, True), sizes):
        with ProcessPoolExecutor(1, multiprocessing.get_context('fork')) as child:
            seconds, peak = child.submit(score_one_clip, labels, shortlisted).result()
        table.add_row(
            f'{labels:,}', 'yes' if shortlisted else 'no', f'{seconds:.1f}', f'{peak:.0f}'
        )
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('demo', nargs='?', type=Path, default=Path('work_dirs/demo'))
    parser.add_argument('--labels', nargs='+', type=int, default=[1000, 10_000])
    flags = parser.parse_args()
    if not (flags.demo / 'simva.pth').is_file():
        parser.error(f'{flags.demo} has no simva.pth. Run `mmovar demo`, or name its folder.')
    torch.set_num_threads(1)
    console = Console(width=140)
    # Memory comes first, so that its processes inherit none of the demo's.
    console.print(memory_table(flags.labels))
    console.print(accuracy_table(flags.demo))


if __name__ == '__main__':
    main()
