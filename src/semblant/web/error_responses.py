"""Create error responses: a page for a browser that navigates, and JSON for any other client."""

from collections.abc import Mapping
from html import escape

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from semblant.web.schemas import ErrorResponse, UnvalidatedJsonResponse

# Self-contained, because a client without credentials can load no style sheet.
_PAGE_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>Semblant</title>
<h1>Semblant</h1>
<p role="alert">{message}</p>
{controls}
</html>
"""
_TOKEN_FORM = """<form action="/">
<label>Token <input name="token" type="password" required autofocus></label>
<button>Open</button>
</form>"""
_TOKEN_MESSAGE = (
    "This library needs its token. Open the address that Semblant printed when it started, "
    "or enter the part of it after “token=”."
)


def create_error_response(
    request: Request, status_code: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    """Return `message` as HTML if `request` accepts that, or else as an `ErrorResponse`."""
    if not _accepts_html(request):
        return UnvalidatedJsonResponse(ErrorResponse(message), status_code, headers)
    home_path = f"{request.scope.get('semblant.session_path', '')}/"
    link = f'<a href="{escape(home_path)}">Back to the library</a>'
    page = _PAGE_TEMPLATE.format(message=escape(message), controls=link)
    return HTMLResponse(page, status_code, headers)


def create_token_request(request: Request) -> Response:
    """Return the 401 response for a request without the token. A browser gets a form for it."""
    headers = {"WWW-Authenticate": "Bearer"}
    if not _accepts_html(request):
        message = "Open the address that the server printed, or send its token as Bearer."
        return create_error_response(request, 401, message, headers)
    message = _TOKEN_MESSAGE
    if "token" in request.query_params:
        message = f"That token is wrong, or is from an earlier start. {message}"
    return HTMLResponse(_PAGE_TEMPLATE.format(message=message, controls=_TOKEN_FORM), 401, headers)


def _accepts_html(request: Request) -> bool:
    return request.headers.get("accept", "").startswith("text/html")
