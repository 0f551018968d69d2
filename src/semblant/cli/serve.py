"""The `serve` command, which runs the web server."""

import click

from semblant.cli.program import (
    add_model_options,
    add_text_options,
    get_model_options,
    library_option,
    main,
    select_pass_scope,
    videos_option,
)


@main.command()
@click.argument("directories", nargs=-1, metavar="[FOLDER]...")
@click.option(
    "--host", default="127.0.0.1", help="Any but this computer's own address gets a token."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), help="Default: 8750, or the next that is free."
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--faces/--no-faces", default=None, help="Find faces from now on, or stop doing so.")
@add_text_options
@videos_option
@add_model_options
@library_option
def serve(
    directories: tuple[str, ...],
    host: str,
    port: int | None,
    no_browser: bool,
    faces: bool | None,
    no_text: bool,
    all_text: bool,
    videos: bool,
    library: str | None,
) -> None:
    """Search in your browser, while the directories are indexed in the background."""
    from semblant import web

    def print_address(address: str) -> None:
        click.echo(address)
        click.echo("Semblant is at that address. Press Ctrl-C to stop it.", err=True)

    try:
        web.serve_library(
            library,
            directories,
            host=host,
            port=port,
            on_ready=print_address,
            open_browser=not no_browser,
            index_options={
                "text": select_pass_scope("text", no_text, all_text),
                "faces": faces,
                "videos": videos,
            },
            **get_model_options(),
        )
    except KeyboardInterrupt:
        click.echo("Stopped.", err=True)
