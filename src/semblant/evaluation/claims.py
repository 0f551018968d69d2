"""Define each paper's experiment: the systems that it compares, and the claimed outcome."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from semblant.errors import InputError
from semblant.evaluation.systems import EvaluatedSystem, create_evaluated_systems
from semblant.papers import kernel

EQUAL_SIZE_PRECISION = "precision at equal size"


class PaperClaim(NamedTuple):
    """State that the system named `system` scores higher than `rival` on `measure`."""

    system: str
    rival: str
    measure: str  # P@k stands for any k
    compares_indexes: bool = False


ExperimentSetup = tuple[list[EvaluatedSystem], list[PaperClaim]]


class PaperExperiment(NamedTuple):
    """Specify how to reproduce a paper's experiment."""

    create_setup: Callable[..., ExperimentSetup]  # may take a descriptor to replace the paper's
    repeat_count: int  # a tree depends on the insertion order, and therefore on the seed
    uses_dataset_labels: bool = False  # it trains on a data set's own segments and labels


def _create_index_comparison(
    method: str, descriptor: str | None, indexes: list[str], measures: list[str]
) -> ExperimentSetup:
    """Return one system for each of two `indexes`, and claims that the second is better.

    There is one claim per measure. Both systems use `descriptor`, or else those of `method`.
    """
    if descriptor:
        systems = create_evaluated_systems([], [descriptor], indexes)
    else:
        systems = create_evaluated_systems([method], [], indexes)
    rival, system = systems
    return systems, [
        PaperClaim(system.name, rival.name, measure, compares_indexes=True) for measure in measures
    ]


def _create_gp_sir_setup(descriptor: str | None = None) -> ExperimentSetup:
    """Return GP-SIR with a GP-Tree and with its graph, and claims that the graph is better."""
    return _create_index_comparison(
        "gp-sir", descriptor, ["gp-tree", "gp-graph"], ["precision", "recall", EQUAL_SIZE_PRECISION]
    )


def _create_ic_tree_setup(descriptor: str | None = None) -> ExperimentSetup:
    """Return SBIR_iCT with a C-Tree and an iC-Tree, and claims that the iC-Tree is better."""
    return _create_index_comparison(
        "ic-tree", descriptor, ["c-tree", "ic-tree"], ["precision", "recall", "P@k"]
    )


def _create_kernel_setup(descriptor: str | None = None) -> ExperimentSetup:
    """Return the kernel method's systems, and claims that fusion beats each single descriptor.

    Raise `InputError` if `descriptor` is given.
    """
    if descriptor:
        raise InputError("That experiment compares the paper's own descriptors. Name no other.")
    descriptor_names = [component.name for component in kernel.METHOD.descriptor_weights]
    single_systems = create_evaluated_systems([], descriptor_names, [])
    fusion = EvaluatedSystem("fusion", replace(kernel.METHOD, index_kind="exact", index_options={}))
    indexed_systems = create_evaluated_systems(["kernel"], [], ["ksh", "colour"])
    claims = [
        PaperClaim(fusion.name, rival.name, measure)
        for measure in ("P@k", "mAP")
        for rival in single_systems
    ]
    return [*single_systems, fusion, *indexed_systems], claims


PAPER_EXPERIMENTS = {
    "gp-sir": PaperExperiment(_create_gp_sir_setup, 5),
    "ic-tree": PaperExperiment(_create_ic_tree_setup, 5, uses_dataset_labels=True),
    "kernel": PaperExperiment(_create_kernel_setup, 1),
}
