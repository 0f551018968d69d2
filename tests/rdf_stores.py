"""Compare a library's RDF store with a fresh export."""

import logging

from pyoxigraph import RdfFormat, Store, parse


def get_store_directory(library):
    (directory,) = library.path.glob("rdf/snapshot-*")
    return directory


def dump_triples(store):
    return set(store.dump(format=RdfFormat.N_QUADS).splitlines())


def assert_store_is_current(library):
    """Query `library`, and assert that its store then has exactly the triples of an export."""
    library.sparql("ASK {}")
    exported_store = Store()
    exported_store.extend(parse(library.export("turtle"), RdfFormat.TURTLE))
    expected = dump_triples(exported_store)
    actual = dump_triples(Store.read_only(str(get_store_directory(library))))
    assert actual - expected == set()
    assert expected - actual == set()


def record_store_writes(caplog):
    """Return a function that lists "Building" or "Updating" for each write since its last call."""
    logger_name = "semblant.rdf.snapshot_writer"
    caplog.set_level(logging.INFO, logger_name)

    def pop_store_writes():
        messages = [record.message for record in caplog.records if record.name == logger_name]
        caplog.clear()
        return [message.split()[0] for message in messages]

    return pop_store_writes
