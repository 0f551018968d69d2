"""The `mcp` command, which serves a library to AI assistants."""

from semblant.cli.program import add_model_options, get_model_options, library_option, main
from semblant.common.extras import require_extra
from semblant.library import Library


@main.command("mcp")
@add_model_options
@library_option
def serve_mcp(library: str | None) -> None:
    """Serve the library read-only over stdio, by the Model Context Protocol."""
    require_extra("mcp", "mcp")
    from semblant.web.mcp_server import create_mcp_server

    with Library(library, **get_model_options()) as lib:
        create_mcp_server(lib).run("stdio")
