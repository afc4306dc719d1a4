"""Keeping other sites' pages away from the server, unless `--allow-origin` names them."""

import contextlib
import re
from collections.abc import Collection

from fastapi import Request
from pydantic import HttpUrl, ValidationError

from vqa_tf.cli.hosting import RequestError
from vqa_tf.core.errors import UserError

_ORIGIN = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d+)?")
_PAGE_HEADER = "vqa-tf-page"  # backend.js sends it


def parse_origin(text: str) -> str:
    """Return an origin as browsers write it: in lower case and ASCII, with no default port or final slash."""
    with contextlib.suppress(ValidationError):
        if match := _ORIGIN.fullmatch(str(HttpUrl(text)).removesuffix("/")):
            return match[0]
    raise UserError(
        f"--allow-origin {text!r} is not a site's origin; give http:// or https://, one host and any port, "
        "with no path or wildcard, as in https://shop.example."
    )


def check_origin(request: Request, allowed: Collection[str]) -> None:
    """Refuse a request that a browser sends for another site's page, unless that site is allowed."""
    if request.headers.get("origin") not in allowed and _is_cross_origin(request):
        message = "This server does not answer another site's page; name that site with --allow-origin."
        raise RequestError(403, message)


def _is_cross_origin(request: Request) -> bool:
    headers = request.headers
    if site := headers.get("sec-fetch-site"):  # browsers send it over HTTPS and to localhost
        return site not in ("same-origin", "none")
    if "origin" not in headers:
        return False
    # A reverse proxy may rewrite Host, so our page also sends a header of its own.
    # Another site's page could add that header only after a preflight, which it fails.
    return _PAGE_HEADER not in headers and headers["origin"].partition("://")[2] != headers.get("host")
