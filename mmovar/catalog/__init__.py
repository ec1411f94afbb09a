"""Class names, video lists, prompts and the benchmarks' facts. Nothing here needs PyTorch."""

from mmovar.catalog.benchmarks.facts import BENCHMARKS, get_benchmark
from mmovar.catalog.lists.label_file import read_class_names
from mmovar.catalog.lists.prepared import is_prepared
from mmovar.catalog.lists.video_list import VideoList, read_video_list
from mmovar.catalog.vocabulary import build_vocabulary

__all__ = [
    'BENCHMARKS',
    'VideoList',
    'build_vocabulary',
    'get_benchmark',
    'is_prepared',
    'read_class_names',
    'read_video_list',
]
