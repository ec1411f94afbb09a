"""Fetching the field's standard lists, which the package doesn't carry."""

from hashlib import sha256
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from platformdirs import user_cache_path

from mmovar.catalog.benchmarks.facts import StandardList
from mmovar.errors import InputError
from mmovar.store.atomic import write_whole

# ViFi-CLIP's lists (Rasheed et al., 2023), as BDC-CLIP's repository carries them.
REPOSITORY = 'Fei-Long121/BDC-CLIP'
COMMIT = 'a70b820c798c8dc94cf030fb02cd359c72dcc545'
SOURCE = f'https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}'
_MAX_BYTES = 16 * 2**20
_TIMEOUT_SECONDS = 30
_WAY_OUT = (
    f'Try again, or copy {REPOSITORY} at commit {COMMIT[:7]} from GitHub and use --lists DIR.'
)


def standard_list_file(standard: StandardList, folder: Path | None) -> Path:
    """Return the list's file: from the user's folder if one is given, or else from the cache."""
    if folder is None:
        return _cached(standard)
    # The folder may be the repository, or its "datasets_splits".
    for path in (folder / standard.path, folder / standard.path.partition('/')[2]):
        if path.is_file():
            return path
    raise InputError(f'{folder} lacks {standard.path}. Give the top folder of {REPOSITORY}.')


def _cached(standard: StandardList) -> Path:
    path = user_cache_path('mmovar') / 'lists' / COMMIT / standard.path
    if path.is_file() and sha256(path.read_bytes()).hexdigest() == standard.sha256:
        return path
    url = f'{SOURCE}/{standard.path}'
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content, is_cut_short = response.read(_MAX_BYTES), bool(response.length)
    except (OSError, HTTPException) as error:
        raise InputError(f'{url}: the download failed ({error}). {_WAY_OUT}') from error
    if sha256(content).hexdigest() != standard.sha256:
        cause = 'broke off halfway' if is_cut_short else 'has the wrong SHA-256'
        raise InputError(f'{url}: the download {cause}, and was not kept. {_WAY_OUT}')
    write_whole(path, content)
    return path
