"""Post alerts from a thread of their own, so that a slow receiver holds up nothing."""

import json
import warnings
from contextlib import suppress
from queue import Full, Queue
from threading import Thread
from time import sleep
from typing import Any

import httpx

from mmovar.errors import InputError

_PAUSES = (0, 1, 2, 4, 8, 15, 30)
_MOST_WAITING, _TIMEOUT, _TO_FINISH = 1000, 10, 10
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
        self._waiting: Queue[dict[str, Any] | None] = Queue(_MOST_WAITING)
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def post(self, content: dict[str, Any]) -> None:
        try:
            self._waiting.put_nowait(content)
        except Full:
            _warn(f'{_MOST_WAITING:,} others are waiting', content)

    def close(self) -> None:
        """Give those that wait a few more seconds."""
        with suppress(Full):
            self._waiting.put_nowait(None)
        self._thread.join(_TO_FINISH)
        if self._thread.is_alive():
            warnings.warn("The webhook didn't take the last alerts in time.", stacklevel=1)

    def _work(self) -> None:
        # httpx logs each request's address, so the password goes apart from it.
        url, user = self._url.copy_with(userinfo=b''), (self._url.username, self._url.password)
        with httpx.Client(auth=user if any(user) else None, timeout=_TIMEOUT) as client:
            while (content := self._waiting.get()) is not None:
                if fault := _deliver(client, url, content):
                    _warn(fault, content)


def _deliver(client: httpx.Client, url: httpx.URL, content: dict[str, Any]) -> str:
    """Return why it failed, if it did."""
    for pause in _PAUSES:
        sleep(pause)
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
    warnings.warn(f"The webhook didn't get the alert of {content['clock']}: {fault}.", stacklevel=1)
