"""Tell an address from a file's name, and show one without its secrets."""

import re
from collections.abc import Iterable
from itertools import groupby

_ADDRESS = re.compile(r'\s*\w[\w+.-]+:/')
# A password may hold any sign, so all up to the last @ goes. Some cameras take it as a parameter.
_SECRETS = (
    re.compile(r':/+(.*)@', re.DOTALL),
    re.compile(r'(?i)(?:user|pas|pw|token|key|secret|auth|sig|cred|\b[up]\b)\w*=([^&]*)'),
    re.compile(r'(?i)(?:pas|pw)\w*=(.*)', re.DOTALL),
    re.compile(r'\b(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])([a-zA-Z\d]{16,})\b'),
)


def is_address(name: str) -> bool:
    return bool(_ADDRESS.match(name))


def without_secrets(address: str) -> str:
    """Put stars for a user, a password, and whatever looks like a key."""
    found = (match for pattern in _SECRETS for match in pattern.finditer(address))
    hidden = {position for match in found for position in range(*match.span(1))}
    parts = groupby(enumerate(address), key=lambda each: each[0] in hidden)
    return ''.join('***' if hide else ''.join(it for _, it in part) for hide, part in parts)


def hidden_in(message: str, arguments: Iterable[str]) -> str:
    """Take the secrets out of a message that may quote a command's arguments, in any case."""
    for argument in arguments:
        if address := re.search(r'\w+://.*', argument, re.DOTALL):
            safe = without_secrets(address[0]).replace('\\', r'\\')
            for form in (address[0], repr(address[0])[1:-1]):
                message = re.sub(re.escape(form), safe, message, flags=re.IGNORECASE)
    return message
