"""Run the benchmark suites.

python -m benchmarks [SUITE]... [--rclip PROGRAM]... [--libraries DIRECTORY] [--size N]...
"""

import argparse
import compileall
import os
import sys
import tempfile
from pathlib import Path

import semblant
from benchmarks import (
    classes,
    commands,
    curation,
    descriptors,
    directories,
    faces,
    foreign_names,
    indexing,
    labels,
    meaning,
    page,
    paper_results,
    papers,
    quality,
    ray_cluster,
    rdf,
    scale,
    searches,
    server,
    shards,
    speed,
    text,
    typed_queries,
    vectors,
    video_sampling,
    video_search,
    writer,
)
from benchmarks.harness import Setup

SUITES = {
    "quality": quality.run_suite,
    "meaning": meaning.run_suite,
    "classes": classes.run_suite,
    "typed": typed_queries.run_suite,
    "languages": foreign_names.run_suite,
    "searches": searches.run_suite,
    "clips": video_search.run_suite,
    "text": text.run_search_suite,
    "text-gate": text.run_gate_suite,
    "text-cost": text.run_cost_suite,
    "faces": faces.benchmark_accuracy,
    "face-clustering": faces.benchmark_clustering_time,
    "index": speed.benchmark_encoding_pass,
    "objects": speed.benchmark_both_passes,
    "released": indexing.benchmark_against_release,
    "fast": indexing.benchmark_fast_first_pass,
    "fast-quality": indexing.benchmark_fast_quality,
    "scenes": video_sampling.run_suite,
    "writer": writer.run_suite,
    "search": speed.benchmark_cold_search,
    "scale": scale.run_suite,
    "cold": scale.run_cold_search_suite,
    "vectors": vectors.run_suite,
    "papers": papers.run_suite,
    "gp-sir": paper_results.run_coco_suite,
    "iapr": paper_results.run_iapr_sample_suite,
    "iapr-full": paper_results.run_iapr_full_suite,
    "descriptors": descriptors.run_suite,
    "labels": labels.run_suite,
    "curation": curation.run_suite,
    "curation-scale": curation.run_scale_suite,
    "folders": directories.run_suite,
    "server": server.run_suite,
    "page": page.run_suite,
    "rdf": rdf.run_suite,
    "verbs": commands.run_suite,
    "start": speed.benchmark_first_start,
    "ray": ray_cluster.run_suite,
    "shards": shards.run_search_suite,
    "shard-writers": shards.run_commit_suite,
}


def parse_arguments() -> argparse.Namespace:
    """Return the command-line options, or exit if a suite name is unknown."""
    suite_names = ", ".join(SUITES)
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", help=f"any of {suite_names}; default: all")
    parser.add_argument("--rclip", action="append", default=[], type=Path, metavar="PROGRAM")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--libraries", type=Path, help="directory that caches the indexed datasets")
    parser.add_argument(
        "--size",
        action="append",
        type=int,
        help="pictures in a library, for scale, rdf, page and verbs",
    )
    parser.add_argument("--drawing", type=Path, help="output path of the plot, for vectors")
    parser.add_argument("--release", type=Path, metavar="CHECKOUT", help="for released")
    options = parser.parse_args()
    for name in options.suites:
        if name not in SUITES:
            parser.error(f"unknown suite {name!r}; choose from {suite_names}")
    return options


def main() -> None:
    options = parse_arguments()
    if "SEMBLANT_DATA" not in os.environ:
        sys.exit("Set SEMBLANT_DATA to the directory that docs/benchmarks.md describes.")
    # pip compiled the bytecode of the baseline programs too.
    compileall.compile_dir(Path(semblant.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as default_libraries:
        for name in options.suites or SUITES:
            with tempfile.TemporaryDirectory() as scratch:
                setup = Setup(
                    data=Path(os.environ["SEMBLANT_DATA"]).resolve(),
                    scratch=Path(scratch),
                    rclip_programs=options.rclip,
                    round_count=options.rounds,
                    libraries=(options.libraries or Path(default_libraries)).resolve(),
                    library_sizes=options.size or (),
                    plot_path=options.drawing,
                    release_checkout=options.release,
                )
                SUITES[name](setup)


if __name__ == "__main__":
    main()
