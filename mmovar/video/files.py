"""How videos are named."""

import os

StrPath = str | os.PathLike[str]

VIDEO_SUFFIXES = (
    '.264', '.265', '.3g2', '.3gp', '.asf', '.avi', '.dav', '.divx', '.dv', '.f4v', '.flv', '.gif',
    '.h264', '.h265', '.hevc', '.ivf', '.m2ts', '.m2v', '.m4v', '.mjpeg', '.mjpg', '.mkv', '.mod',
    '.mov', '.mp4', '.mpeg', '.mpg', '.mts', '.mxf', '.ogv', '.qt', '.rm', '.rmvb', '.ts', '.vob',
    '.webm', '.wmv', '.y4m',
)  # fmt: skip
PICTURE_SUFFIXES = ('.bmp', '.jpeg', '.jpg', '.pgm', '.png', '.ppm', '.tif', '.tiff', '.webp')
# A search of a folder takes pictures for frames, but one that is named is a video of its own.
FILE_SUFFIXES = VIDEO_SUFFIXES + PICTURE_SUFFIXES
