"""Report a missing optional dependency."""

from importlib.util import find_spec

from semblant.errors import InputError, format_install_command


def require_extra(extra: str, module_name: str) -> None:
    """Raise `InputError` with the install command of `extra`, unless `module_name` is installed."""
    if find_spec(module_name) is None:
        command = format_install_command(extra)
        raise InputError(f"This requires the package {module_name}. Install it with: {command}")
