"""Say what went wrong in one plain line, with a status that says whose fault it is."""

import errno
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from mmovar.errors import MmovarError, StorageError, WeightsError
from mmovar.video import VideoError

KINDS = (MmovarError, RequestValidationError, OSError, ClientDisconnect, Exception)
_LIMITS = dict(
    too_long='Give at most {max_length} {field}.',
    too_short='Give some {field}.',
    string_too_long='A text in "{field}" is over the limit of {max_length} characters. Shorten it.',
    string_too_short='A text in "{field}" is empty. Type something there.',
    less_than_equal='"{field}" may be at most {le:g}.',
    greater_than_equal='"{field}" must be at least {ge:g}.',
    missing='"{field}" is missing. Add it.',
    extra_forbidden='There is no setting "{field}". Check its spelling.',
)


def failure_of(error: BaseException) -> tuple[int, str]:
    """Return the status and the line. No video's place on this machine is in it."""
    cause = error if isinstance(error, OSError) else error.__cause__
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, ClientDisconnect):
        return 400, 'The request broke off.'
    if isinstance(error, RequestValidationError):
        return 422, _in_words(error.errors()[0])
    if isinstance(cause, OSError) and (
        cause is error or cause.errno in (errno.ENOSPC, errno.EDQUOT)
    ):
        return 507, f"The server can't use its disk ({cause.strerror})."
    if isinstance(error, VideoError):
        return 422, f"The video can't be used: {error.cause}"
    if isinstance(error, MmovarError):
        return 500 if isinstance(error, StorageError | WeightsError) else 422, str(error)
    return 500, 'The server failed. Its terminal shows why; please report it.'


def answer_to(request: Request, error: Exception) -> Response:
    status, detail = failure_of(error)
    return JSONResponse(dict(detail=detail.encode(errors='replace').decode()), status)


def _in_words(fault: dict[str, Any]) -> str:
    if not (fields := [each for each in fault['loc'][1:] if isinstance(each, str)]):
        return 'Send a JSON object, with Content-Type: application/json.'
    line = _LIMITS.get(fault['type'], '"{field}" has a value of the wrong kind. See /openapi.json.')
    return line.format(field=fields[0], **fault.get('ctx', {}))
