"""Expose the library as RDF: triples, generated queries and the SPARQL child process."""

# Defined here so that the worker of each SPARQL query needs no other module for it.
RDF_PREFIXES = {
    "sem": "urn:semblant:terms#",
    "c": "urn:semblant:concepts#",
    "field": "urn:semblant:fields#",
    "analyzer": "urn:semblant:analyzers#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "dcterms": "http://purl.org/dc/terms/",
    "dcmitype": "http://purl.org/dc/dcmitype/",
    "oa": "http://www.w3.org/ns/oa#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
