"""Keeping the credentials in a URL out of all that is stored or shown."""

import hashlib
import re
from urllib.parse import unquote

from coloc_dist.io.names import is_url, role_of, split_query

# The first form is a password with a `/` that should have been escaped. In Azure's schemes,
# what stands before `@` is a container.
_USER = re.compile(
    r"^(?!(?:abfss?|wasbs?|az)://[^/:]*@)([a-z][\w+.-]+://)"
    r"(?:[^/@:\[]*:(?!\d*(?:[/?#]|$))[^@]*@(?:[^/?#]*@)?|[^/?#]*@)",
    re.IGNORECASE,
)
_CREDENTIAL = re.compile(
    r"x-(amz|goog|oss|ms)-.*|(.*[_-])?(sig|sas|auth|pass|pwd?|jwt|otp|sid|code|user(name)?)"
    r"|.*(token|secret|signature|passw|credential|authoriz|session|hmac|access.?id).*"
    r"|.*key(.?(pair.?)?id|name)?|policy|expires",
    re.IGNORECASE,
)
# Beside a credential, these are its terms (Azure's, for the most part), and change with it.
_TERMS = re.compile(
    r"s([eiprstv]|rt|pr|ip|dd|es|k[estv]|\w+id)|rsc.|response-.*|e|ex|exp.*|is|ts?|.*time.*|nonce",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(r".*(id|url|uri|src|file|path|name|img|image)|generation", re.IGNORECASE)
_DIGEST = re.compile("~[0-9a-f]{14}")
# A value of this length or more may be a credential, whatever it is called.
LONG = 16


def public(path: str) -> str:
    """The name under which a path may be stored or shown.

    >>> public("https://me:pw@host/a.jpg?X-Amz-Date=20270101&X-Amz-Signature=5f")
    'https://host/a.jpg'
    >>> public("https://host/image?id=5&token=abc")
    'https://host/image?id=5'
    """
    if not is_url(path):
        return path
    path = _USER.sub(r"\1", path)
    bare, rest = split_query(path)
    if not rest and (query := re.search(r"\?[\w.-]+=.*", path)):  # elsewhere `?` may be in a name
        bare, rest = path[: query.start()], query[0]
    query_part, _, fragment = rest.partition("#")
    for mark, fields in (("?", query_part[1:]), ("#", fragment)):
        if kept := _harmless(fields, names_file(bare.partition("?")[0])):
            bare += mark + kept
    return bare


def names_file(path: str) -> bool:
    """Whether a URL's path names its picture, as `/a.jpg?...` does and `/get?...` does not."""
    return role_of(path) in ("image", "video", "archive")


def short_digest(text: str) -> str:
    """Tells texts apart without showing them. `public` leaves it as it is."""
    return "~" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:14]


def cause_of(error: BaseException, path: str) -> str:
    """A library's error about a path as one line, less the credentials, however it spells them."""
    text = re.sub(r"\?[^\s'\"]+", "", str(error).replace(path, public(path)))
    text = re.sub(r"://\S*@", "://", text)
    if user := _USER.match(path):
        secret = user[0][len(user[1]) : -1].split(":", 1)[-1]
        text = text.replace(secret, "***").replace(unquote(secret), "***") if secret else text
    return " ".join(text.split()).rstrip(".") or type(error).__name__


def _harmless(fields: str, named: bool) -> str:
    """Drop the credentials among `a=1&b=2`, and replace what might be one by a digest."""
    kept, signed = [], False
    for field in fields.split("&"):
        name, equals, value = field.partition("=")
        if not value.strip("=") and (not equals or len(name) >= LONG):  # a value with no name
            name, equals, value = "", "", field
        # In `get?key=cats/1.jpg` the key is a file's name.
        is_file = names_file(unquote(value))
        secret = _CREDENTIAL.fullmatch(unquote(name or value)) and not _DIGEST.fullmatch(value)
        unexplained = named and len(value) >= LONG and not _IDENTIFIER.fullmatch(name)
        if (secret or unexplained) and not is_file:
            signed = True
        elif len(value) >= LONG or (re.search("[A-Z]", value) and re.search("[0-9]", value)):
            kept.append((name, name + equals + short_digest(public(unquote(value)))))
        else:
            kept.append((name, field))
    return "&".join(field for name, field in kept if not (signed and _TERMS.fullmatch(name)))
