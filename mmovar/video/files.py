"""How videos are named."""

import os

StrPath = str | os.PathLike[str]

VIDEO_SUFFIXES = (
    '.3gp', '.asf', '.avi', '.flv', '.gif', '.m2ts', '.m4v', '.mkv', '.mov', '.mp4', '.mpeg',
    '.mpg', '.mts', '.mxf', '.ogv', '.ts', '.vob', '.webm', '.wmv', '.y4m',
)  # fmt: skip
PICTURE_SUFFIXES = ('.bmp', '.jpeg', '.jpg', '.pgm', '.png', '.ppm', '.tif', '.tiff', '.webp')
# A search of a folder takes pictures for frames, but one that is named is a video of its own.
FILE_SUFFIXES = VIDEO_SUFFIXES + PICTURE_SUFFIXES
