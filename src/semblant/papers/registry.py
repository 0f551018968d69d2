"""Look up search methods by name. A paper's module is imported on first use."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from semblant.errors import InputError

if TYPE_CHECKING:
    from semblant.papers.system import PaperSystem

PAPER_NAMES = ("gp-sir", "ic-tree", "kernel")
_ENCODER_SUFFIX = "-encoder"
_ONTOLOGY_SUFFIX = "-ontology"
_VARIANT_SUFFIXES = ("", _ONTOLOGY_SUFFIX, _ENCODER_SUFFIX, _ENCODER_SUFFIX + _ONTOLOGY_SUFFIX)

METHOD_NAMES = ("default", *(name + suffix for name in PAPER_NAMES for suffix in _VARIANT_SUFFIXES))
METHOD_CHOICES_TEXT = (
    f"default, {', '.join(PAPER_NAMES)}, or one of the last three followed by "
    f"{', '.join(_VARIANT_SUFFIXES[1:-1])} or {_VARIANT_SUFFIXES[-1]}"
)


def load_paper_system(method: str) -> "PaperSystem | None":
    """Import and return the system named `method`, or return None for "default".

    Raise `InputError` if `method` is not in `METHOD_NAMES`.
    """
    if not isinstance(method, str) or method not in METHOD_NAMES:
        raise InputError(f"There is no method {method!r:.40}. Choose {METHOD_CHOICES_TEXT}.")
    if method == "default":
        return None
    index_name = get_index_name(method)
    paper = index_name.removesuffix(_ENCODER_SUFFIX)
    system: PaperSystem = resolve_name(f"semblant.papers.{paper.replace('-', '_')}:METHOD")
    if index_name != paper:
        system = system.replace_descriptors_with_encoder()
    return system if method == index_name else system.add_ontology()


def get_index_name(method: str) -> str:
    """Return the name under which the index of `method` is stored.

    The ontology only narrows the result set of an index, so it needs no index of its own.
    """
    return method.removesuffix(_ONTOLOGY_SUFFIX)
