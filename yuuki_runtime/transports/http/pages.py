"""The web UI's own files. They hold no data, and a browser needs them before it can pair, so they need no token."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from yuuki_runtime.protocol.errors import YuukiError

_FILES = StaticFiles(directory=Path(__file__).parents[2] / "web", check_dir=False)
_HEADERS = {
    # The page states the rest of its policy, but only a header can forbid framing.
    "content-security-policy": "frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    # The names stay the same after an upgrade.
    "cache-control": "no-cache",
}


async def page(scope: Scope) -> Response:
    try:
        response = await _FILES.get_response("index.html" if scope["path"] == "/" else _FILES.get_path(scope), scope)
    except HTTPException:
        raise YuukiError("not_found", "There is no such page.") from None
    response.headers.update(_HEADERS)
    return response
