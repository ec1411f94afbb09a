"""A noisy room in which a light flashes for a second now and then."""

import numpy as np

from mmovar.video import write_video


def flashing(path, starts, seconds, seed=0):
    random = np.random.default_rng(seed)
    frames = (random.normal((120, 90, 60), 1, (4 * seconds, 3, 4, 3))).astype(np.uint8)
    for start in starts:
        frames[4 * start : 4 * start + 4, 1, 1:3] = 60, 90, 255
    write_video(path, frames.repeat(8, 1).repeat(8, 2), 4)
    return path


def write_site(root, shown=True):
    rows = ['video,start,end,label']
    for number in range(8):
        starts = [2 + number % 4] * (number < 6)
        flashing(root / 'site' / f'{number}.mp4', starts * shown, 9, number)
        rows += [f'{number}.mp4,{start},{start + 1},flash' for start in starts]
    (root / 'site.csv').write_text('\n'.join(rows))
    return root / 'site', root / 'site.csv'
