"""Class names, video lists, prompts and the benchmarks' facts. Nothing here needs PyTorch."""

from mmovar.catalog.benchmarks.facts import BENCHMARKS, get_benchmark
from mmovar.catalog.lists.prepared import is_prepared
from mmovar.catalog.lists.video_list import VideoList, read_video_list
from mmovar.catalog.prompts.vocabulary import Vocabulary
from mmovar.catalog.vocabulary import build_vocabulary
