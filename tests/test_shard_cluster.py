"""Shards on a head and two workers, each in a network namespace with its own library directory."""

import os
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from namespace_cluster import HEAD_ADDRESS, NamespaceCluster
from sharded_collections import (
    assert_same_hits,
    generate_queries,
    list_all_pictures,
    open_library,
    write_mixed_collection,
)
from support import open_fake_library, wait_until, write_solid_picture
from typed_queries import AnyTextEncoder

from semblant import ClusterError

UNSHARE_COMMAND = "unshare", "--map-root-user", "--net", "--mount"


class GatedEncoder(AnyTextEncoder):
    """Logs each picture in `directory`. While `directory`/gate exists, it is slow."""

    def __init__(self, directory):
        super().__init__()
        self.directory = directory

    def encode_picture(self, image):
        with (self.directory / "log").open("a") as log:
            print(image.getpixel((0, 0)), file=log)
        if (self.directory / "gate").exists():
            time.sleep(0.5)
        return super().encode_picture(image)


def open_cluster_library(directory):
    return open_fake_library(directory / "library", encoder=GatedEncoder(directory))


def count_encodings(directory):
    return len((directory / "log").read_text().splitlines())


def write_new_pictures(directory, blue):
    for index in range(120):
        write_solid_picture(directory / f"collection/{blue}/{index}.png", (index, 50, blue))


def wait_for_new_commits(library):
    """Return the picture ids by digest, once every shard has committed more pictures."""
    counts = [shard.pictures for shard in library.status().shards]

    def has_new_commits():
        pairs = zip(library.status().shards, counts, strict=True)
        return all(shard.pictures > count for shard, count in pairs)

    wait_until(has_new_commits, 300)
    return {hit.digest: hit.id for hit in list_all_pictures(library)}


def assert_resumed_run_keeps(directory, library, committed_ids):
    (directory / "gate").unlink()
    file_count = len(list(directory.glob("collection/[0-9]*/*")))
    stored_count = sum(hit.path.parent.name.isdecimal() for hit in list_all_pictures(library))
    encoding_count = count_encodings(directory)
    library.index(text=False)
    assert count_encodings(directory) - encoding_count == file_count - stored_count
    final_ids = {hit.digest: hit.id for hit in list_all_pictures(library)}
    assert committed_ids.items() <= final_ids.items()
    assert len(set(final_ids.values())) == len(final_ids) == library.status().pictures
    assert library.check().ok


def check_placement_and_answers(directory, cluster, library):
    collection = write_mixed_collection(directory / "collection", 30)
    single = open_library(directory / "single")
    expected_report = single.index(collection, text=False)
    assert library.index(collection, text=False, shards=2, ray=HEAD_ADDRESS) == expected_report
    encoding_count = count_encodings(directory)
    library.index(text=False, shards=4)
    assert count_encodings(directory) == encoding_count
    assert not (library.path / "shards").exists()
    assert [len(os.listdir(cluster.get_disk(number) / "shards")) for number in (1, 2)] == [2, 2]
    for query in generate_queries([hit.path for hit in list_all_pictures(single)], 30):
        assert_same_hits(library.search(**query), single.search(**query), query)


def check_node_loss_during_searches(cluster, library):
    expected = library.search("red", limit=None)
    lost_shards = sorted(int(name[0]) for name in os.listdir(cluster.get_disk(2) / "shards"))
    killer = threading.Timer(1, cluster.kill_worker, [2])
    killer.start()
    while list((hits := library.search("red", limit=None)).missing_shards) != lost_shards:
        assert hits.missing_shards or hits == expected
    killer.join()
    assert 0 < hits.total < expected.total
    assert "The hits are incomplete. Shard" in hits.notes[0]
    cluster.start_worker(2)
    wait_until(lambda: library.search("red", limit=None) == expected, 300)


def check_node_loss_during_indexing(directory, cluster, library):
    write_new_pictures(directory, 60)
    (directory / "gate").touch()
    committed_ids = {}

    def kill_worker_after_commits():
        committed_ids.update(wait_for_new_commits(library))
        cluster.kill_worker(1)

    killer = threading.Thread(target=kill_worker_after_commits)
    killer.start()
    with pytest.raises(ClusterError, match="of 4 are missing"):
        library.index(text=False)
    killer.join()
    cluster.start_worker(1)
    wait_until(lambda: not list_all_pictures(library).missing_shards, 300)
    assert_resumed_run_keeps(directory, library, committed_ids)


def check_driver_loss(directory, library):
    write_new_pictures(directory, 70)
    (directory / "gate").touch()
    code = (
        f"from test_shard_cluster import *; open_cluster_library(Path({str(directory)!r})).index()"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as driver:
        committed_ids = wait_for_new_commits(library)
        driver.kill()
    wait_until(lambda: not any(map(is_writing, directory.glob("disk */shards/*"))), 300)
    assert_resumed_run_keeps(directory, library, committed_ids)


def is_writing(shard_path):
    return subprocess.run(["flock", "--nonblock", shard_path / "writer.lock", "true"]).returncode


def run_scenario(directory):
    with closing(NamespaceCluster(directory, directory / "library")) as cluster:
        cluster.start_worker(1)
        cluster.start_worker(2)
        with open_cluster_library(directory) as library:
            check_placement_and_answers(directory, cluster, library)
            check_node_loss_during_searches(cluster, library)
            check_node_loss_during_indexing(directory, cluster, library)
            check_driver_loss(directory, library)


@pytest.mark.slow
def test_the_loss_of_a_node_or_the_driver_loses_nothing_and_is_reported(tmp_path):
    if subprocess.run([*UNSHARE_COMMAND, "ip", "link", "set", "lo", "up"]).returncode:
        pytest.skip("this user cannot create namespaces")
    variables = {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": os.urandom(16).hex(),
        "RAY_worker_niceness": "0",
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path]),
        "PYTHONUNBUFFERED": "1",
    }
    code = f"from test_shard_cluster import *; run_scenario(Path({str(tmp_path)!r}))"
    subprocess.run(
        [*UNSHARE_COMMAND, sys.executable, "-c", code], env=os.environ | variables, check=True
    )
