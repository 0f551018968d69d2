"""Build the systems to evaluate from method, descriptor and index names, and from settings."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from semblant.errors import InputError
from semblant.index import KINDS, get_default_options
from semblant.index.papers.options import validate_number_option
from semblant.papers import gp_sir, ic_tree, kernel
from semblant.papers.descriptor import (
    GLOBAL_EMBEDDING_DESCRIPTOR,
    Descriptor,
    RegionEmbeddingDescriptor,
)
from semblant.papers.registry import METHOD_NAMES, PAPER_NAMES, load_paper_system
from semblant.papers.system import PaperSystem

_PAPER_SYSTEMS = gp_sir.METHOD, ic_tree.METHOD, kernel.METHOD
_ALL_DESCRIPTORS = (
    GLOBAL_EMBEDDING_DESCRIPTOR,
    RegionEmbeddingDescriptor(),
    *(descriptor for system in _PAPER_SYSTEMS for descriptor in system.descriptor_weights),
)
DESCRIPTORS_BY_NAME: dict[str, Descriptor] = {
    descriptor.name: descriptor for descriptor in _ALL_DESCRIPTORS
}
EVALUATION_INDEX_NAMES = (*KINDS, "colour")

_METHOD_GROUPS: dict[str, Sequence[str]] = {
    "all": ("default", *PAPER_NAMES),
    "variants": METHOD_NAMES,
}

# The papers' symbols for index options.
_PARAMETER_ALIASES = {
    "theta": ("threshold",),
    "alpha": ("height",),
    "m": ("leaf_size", "node_size"),
}


class EvaluatedSystem(NamedTuple):
    """Pair a system with its name in the report."""

    name: str
    system: PaperSystem | None  # None is the default method


def create_evaluated_systems(
    methods: Sequence[str], descriptors: Sequence[str], indexes: Sequence[str]
) -> list[EvaluatedSystem]:
    """Return each of `methods` and `descriptors` combined with each of `indexes`.

    If `indexes` is empty, each keeps its own index. The methods "all" and "variants" expand to
    several. With no methods or descriptors, the default method is used, or "encoder" if `indexes`
    is given. Raise `InputError` for an unknown name, or for `indexes` with only the default method.
    """
    names = [name for method in methods for name in _METHOD_GROUPS.get(str(method), [method])]
    base_systems = [EvaluatedSystem(name, load_paper_system(name)) for name in names]
    base_systems += [EvaluatedSystem(name, _create_descriptor_system(name)) for name in descriptors]
    if not base_systems and indexes:
        base_systems = [EvaluatedSystem("encoder", _create_descriptor_system("encoder"))]
    elif not base_systems:
        base_systems = [EvaluatedSystem("default", None)]
    if indexes and not any(system for _, system in base_systems):
        raise InputError("The default method has its own index. Try the descriptor encoder.")
    systems_by_name: dict[str, PaperSystem | None] = {}
    for name, system in base_systems:
        if system and indexes:
            systems_by_name |= {
                f"{name} in {index}": _replace_index(system, index) for index in indexes
            }
        else:
            systems_by_name[name] = system
    return [EvaluatedSystem(name, system) for name, system in systems_by_name.items()]


def apply_system_settings(
    systems: Sequence[EvaluatedSystem], settings: Mapping[str, Any], protocol_names: Sequence[str]
) -> list[EvaluatedSystem]:
    """Return copies of `systems`, each with those of `settings` that are its parameters.

    Raise `InputError` for a setting that no system has. The message lists the accepted names,
    including `protocol_names`, the parameters of the run itself.
    """
    parameters_by_system = [get_system_parameters(system) for _, system in systems]
    known_names = [name for parameters in parameters_by_system for name in parameters]
    values: dict[str, Any] = {}
    for setting_name, value in settings.items():
        candidate_names = _PARAMETER_ALIASES.get(setting_name, [setting_name])
        matching_names = [name for name in candidate_names if name in known_names]
        if not matching_names:
            accepted_names = ", ".join(dict.fromkeys([*known_names, *protocol_names]))
            raise InputError(
                f"Nothing here has a parameter {setting_name!r}. There are: {accepted_names}."
            )
        values |= dict.fromkeys(matching_names, value)
    configured_systems = []
    for (name, system), parameters in zip(systems, parameters_by_system, strict=True):
        overrides = {key: value for key, value in values.items() if key in parameters}
        configured_system = _override_parameters(system, overrides) if system else None
        configured_systems.append(EvaluatedSystem(name, configured_system))
    return configured_systems


def get_system_parameters(system: PaperSystem | None) -> dict[str, Any]:
    """Return, by name, every parameter that affects the results of `system`, except the seed.

    The default method, which is None, has none.
    """
    if not system:
        return {}
    options = get_default_options(system.index_kind) | dict(system.index_options)
    used_settings = {
        name for descriptor in system.descriptor_weights for name in descriptor.setting_names
    }
    if not system.direct_descriptor:
        used_settings |= {"landmarks", "components"}
    if "bits" in options:
        used_settings |= {"size", "rerank"}
    elif system.index_kind in ("auto", "exact"):
        used_settings.add("size")
    elif system.index_kind != "k-means":
        used_settings.add("order")
    weights = {
        f"weight.{descriptor.name}": weight
        for descriptor, weight in system.descriptor_weights.items()
    }
    excluded_options = ("seed", "labels", "sample_queries")
    parameters = {name: value for name, value in options.items() if name not in excluded_options}
    settings = asdict(system.settings)
    parameters |= {name: value for name, value in settings.items() if name in used_settings}
    if len(weights) > 1:
        parameters |= weights
    return parameters


def _create_descriptor_system(names: str) -> PaperSystem:
    """Return an exact-search system of equally weighted descriptors, from `names` like "a+b"."""
    parts = [part.strip() for part in str(names).split("+")]
    if unknown := [part for part in parts if part not in DESCRIPTORS_BY_NAME]:
        raise InputError(
            f"There is no descriptor {unknown[0]!r}. "
            f"Choose {', '.join(DESCRIPTORS_BY_NAME)}, or join some with +."
        )
    return PaperSystem({DESCRIPTORS_BY_NAME[part]: 1.0 for part in parts}, "exact")


def _replace_index(system: PaperSystem, index: str) -> PaperSystem:
    """Return a copy of `system` that uses `index`, with the options that this index supports.

    The index "colour" is k-means over the dominant colour descriptor only.
    """
    if index not in EVALUATION_INDEX_NAMES:
        raise InputError(
            f"There is no index {index!r}. Choose {', '.join(EVALUATION_INDEX_NAMES)}."
        )
    if index == "colour":
        dominant_colours = DESCRIPTORS_BY_NAME["dominant"]
        weights = {
            **system.descriptor_weights,
            dominant_colours: system.descriptor_weights.get(dominant_colours, 0.0),
        }
        return replace(
            system,
            descriptor_weights=weights,
            index_kind="k-means",
            index_options={},
            indexed_descriptor=dominant_colours,
        )
    supported_options = {
        name: value
        for name, value in system.index_options.items()
        if name in get_default_options(index)
    }
    return replace(system, index_kind=index, index_options=supported_options)


def _override_parameters(system: PaperSystem, values: Mapping[str, Any]) -> PaperSystem:
    """Return a copy of `system` with `values` applied to its weights, options and settings.

    Raise `InputError` for an invalid weight or setting, or if all weights are 0.
    """
    weights = {}
    for descriptor, weight in system.descriptor_weights.items():
        name = f"weight.{descriptor.name}"
        weights[descriptor] = validate_number_option(name, values.get(name, weight), 0, 1e6)
    if not any(weights.values()):
        raise InputError("At least one descriptor needs a weight above 0.")
    options = {
        name: value
        for name, value in values.items()
        if name in get_default_options(system.index_kind)
    }
    setting_values = {
        name: value for name, value in values.items() if hasattr(system.settings, name)
    }
    settings = replace(system.settings, **setting_values)
    return replace(
        system,
        descriptor_weights=weights,
        index_options={**system.index_options, **options},
        settings=settings,
    )
