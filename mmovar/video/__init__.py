"""Reading and writing video with PyAV. Nothing here needs PyTorch or OpenMMLab.

Frames are uint8 RGB as a player would show them: upright, in square pixels, and numbered from 0
in display order. A video is a file, a folder of frames, or a segment of either.
"""

from mmovar.video.errors import FrameIndexError, VideoError, VideoWarning
from mmovar.video.files import VIDEO_SUFFIXES
from mmovar.video.finding import find_videos
from mmovar.video.reading import VideoInfo, count_frames, iter_frames, probe, read_frames
from mmovar.video.writing import transcode, write_video
