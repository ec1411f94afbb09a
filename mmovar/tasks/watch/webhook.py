"""Post alerts from a thread of their own, so that a slow receiver holds up nothing."""

import json
import warnings
from collections import deque
from contextlib import suppress
from threading import Event, Thread
from typing import Any

import httpx

from mmovar.errors import InputError

_PAUSES = (0, 1, 2, 4, 8, 15, 30)
_MOST_WAITING, _TIMEOUT, _TO_FINISH, _WAKE = 1000, 10, 10, 0.05
_TRY_LATER = (408, 425, 429)
_JSON = {'Content-Type': 'application/json'}


class Webhook:
    """Posts JSON in order, and tries each for a minute. The address is never shown."""

    def __init__(self, address: str) -> None:
        self._url = httpx.URL()
        with suppress(httpx.InvalidURL, ValueError):
            self._url = httpx.URL(address.strip())
        if self._url.scheme not in ('http', 'https') or not self._url.host:
            raise InputError(
                '--webhook takes an address such as https://HOST/PATH. In a password, write / ? # '
                'and @ as %2F %3F %23 and %40.'
            )
        self._waiting, self._closing = deque[dict[str, Any]](), Event()
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def post(self, content: dict[str, Any]) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(content)
        else:
            _warn(f'{_MOST_WAITING:,} others are waiting', content)

    def close(self) -> None:
        """Try those that wait once more, for a few seconds, and name the rest."""
        self._closing.set()
        self._thread.join(_TO_FINISH)
        for content in list(self._waiting):
            _warn('it is too slow', content)
        self._waiting.clear()

    def _work(self) -> None:
        # httpx logs each request's address, so the password goes apart from it.
        url, user = self._url.copy_with(userinfo=b''), (self._url.username, self._url.password)
        with httpx.Client(auth=user if any(user) else None, timeout=_TIMEOUT) as client:
            while self._waiting or not self._closing.wait(_WAKE) or self._waiting:
                with suppress(IndexError):  # Nothing waits, or closing has given up on it.
                    fault = self._deliver(client, url, self._waiting[0])
                    content = self._waiting.popleft()
                    if fault:
                        _warn(fault, content)

    def _deliver(self, client: httpx.Client, url: httpx.URL, content: dict[str, Any]) -> str:
        """Return why it failed, if it did."""
        for pause in _PAUSES:
            self._closing.wait(pause)
            try:
                answer = client.post(url, content=json.dumps(content), headers=_JSON)
            except (httpx.HTTPError, ValueError) as error:
                fault = type(error).__name__
                continue
            fault = '' if answer.is_success else f'it answered {answer.status_code}'
            if not (answer.is_server_error or answer.status_code in _TRY_LATER):
                break
        return fault


def _warn(fault: str, content: dict[str, Any]) -> None:
    warnings.warn(
        f"The webhook didn't get the {content['event']} of {content['clock']}: {fault}.",
        stacklevel=1,
    )
