"""Lists the documented interface, one name to a line.

libraries/make_released.py imports this module under commit ff38be3, so it may use only the
public interface.
"""

import dataclasses
import inspect
import json
import pkgutil
import subprocess
import sys

from PIL import Image
from released import SyntheticDetector, SyntheticEncoder, open_library, unpack_fixture
from starlette.testclient import TestClient

import semblant
from semblant.evaluation import evaluate
from semblant.exchange.catalogue import read_catalogue
from semblant.exchange.datasets import read_dataset
from semblant.index import KINDS, build
from semblant.web import create_app

# By import path: the documented members. "()" stands for the object's own signature.
DOCUMENTED_CALLABLES = {
    "semblant:Library": """() index watch check search answer describe teach unteach sparql export
        vectors duplicates status forget thumbnail preview picture identify concepts interpret
        sparql_document demo close""",
    "semblant:Box": "()",
    "semblant:Progress": "()",
    "semblant:Hits": "records _repr_html_",
    "semblant:Description": "draw",
    "semblant.cli:run": "()",
    "semblant.detections:Detections": "()",
    "semblant.detections:DetectorName": "()",
    "semblant.encoding:Encoding": "()",
    "semblant.encoding:Space": "()",
    "semblant.evaluation:evaluate": "()",
    "semblant.evaluation:Evaluation": "table json html save",
    "semblant.evaluation.metrics:Judged": """of precision recall f1 average_precision auc
        precision_curve roc_curve""",
    "semblant.exchange.catalogue:read_catalogue": "()",
    "semblant.exchange.datasets:read_dataset": "()",
    "semblant.index:build": "()",
    "semblant.index:load": "()",
    "semblant.index:VectorIndex": "search add remove save",
    "semblant.vision.detector:Detector": "name side prepare detect",
    "semblant.vision.encoder:Baselines": "()",
    "semblant.vision.encoder:EncodedText": "()",
    "semblant.vision.encoder:Encoder": """space side prepare encode_picture encode_example
        encode_patches encode_text baselines""",
    "semblant.vision.mask_rcnn:MaskRCNN": "()",
    "semblant.web:create_app": "()",
}
# The keys of these dictionaries are data, such as labels, and not names.
DATA_KEYED_FIELDS = {"concepts", "words", "classes", "versions"}
COMMANDS = "index search describe teach unteach sparql export duplicates status forget check demo"


def list_parameters(name, function):
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield f"{name}(*) at {index}"
        elif parameter.kind is not parameter.VAR_KEYWORD and parameter.name != "self":
            yield f"{name}({parameter.name})"
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{name}({parameter.name}) at {index}"
            if parameter.default is not parameter.empty:
                yield f"{name}({parameter.name}) is optional"


def list_fields(name, value):
    """Yield the path of each field and key in `value`, recursively."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        for key, item in value.items():
            if not key.startswith("_"):
                yield f"{name}.{key}"
                if not (key in DATA_KEYED_FIELDS and isinstance(item, dict)):
                    yield from list_fields(f"{name}.{key}", item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from list_fields(f"{name}[]", item)


def write_dataset(directory):
    """Write 12 pictures in two classes, a COCO file, a label table and a catalogue."""
    directory.mkdir()
    names = [f"{number}.png" for number in range(12)]
    for number, name in enumerate(names):
        image = Image.new("RGB", (32, 32), (0, 3 * number, 20 * number))
        image.paste("white", (8, 8, 12 + number, 24))
        image.save(directory / name)
    (directory / "empty.jpg").touch()
    rows = "".join(f"{name},{'dog' if n % 2 else 'cat'}\n" for n, name in enumerate(names))
    (directory / "labels.csv").write_text(f"file,label\n{rows}")
    (directory / "catalogue.csv").write_text("file,artist\n0.png,NASA\n")
    annotation = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [8, 8, 4, 16]}
    coco = {
        "images": [{"id": 1, "file_name": "0.png", "width": 32, "height": 32}],
        "annotations": [annotation | {"segmentation": [[8, 8, 12, 8, 12, 24]]}],
        "categories": [{"id": 1, "name": "cat"}],
    }
    (directory / "coco.json").write_text(json.dumps(coco))
    return directory


def list_signatures(temporary_directory, sample_directory):
    for name in semblant.__all__:
        for base in getattr(semblant, name).__mro__:
            if base.__name__ in (*semblant.__all__, "ValueError"):
                yield f"semblant:{name} is a {base.__name__}"
    for path, members in DOCUMENTED_CALLABLES.items():
        owner = pkgutil.resolve_name(path)
        for member in members.split():
            name, target = path, owner
            if member != "()":
                name, target = f"{path}.{member}", getattr(owner, member)
            yield name
            if callable(target):
                yield from list_parameters(name, target)
    for kind in KINDS:
        index = build(kind, [[0.0, 1.0], [1.0, 0.0]])
        for member in ("add", "retrieve", "hamming", "nodes", "leaves", "clusters", "dimensions"):
            if hasattr(index, member):
                yield f"{kind}.{member}"
                if callable(method := getattr(index, member)):
                    yield from list_parameters(f"{kind}.{member}", method)
    yield from list_fields("nodes", build("c-tree", [[0.0, 1.0]]).nodes())


def list_result_fields(temporary_directory, sample_directory):
    dataset = write_dataset(temporary_directory / "dataset")
    with open_library("synthetic", temporary_directory / "synthetic") as library:
        options = {"objects": "all", "method": "default", "exclude": (), "ray": None}
        options |= {"labels": dataset / "labels.csv", "layout": None, "column": "label"}
        options |= {"metadata": dataset / "catalogue.csv", "key": "file"}
        report = library.index(dataset, **options, dates="dmy", decimal="point")
        copied = library.search(where="given:cat", copy_to=temporary_directory / "copies").copied
        results = {"index": report, "copied": copied, "check": library.check()}
        results["export xmp"] = library.export("xmp", temporary_directory / "sidecars")
    path = unpack_fixture("photographs", temporary_directory / "photographs")
    with open_library("photographs", path) as library:
        hits = library.search(where="cup")
        description = library.describe(sample_directory / "chelsea.png")
        results |= {
            "search": hits,
            "records": hits.records(),
            "answer": library.answer(hits),
            "describe": description,
            "duplicates": library.duplicates(),
            "status": library.status(),
            "preview": library.preview(sample_directory / "chelsea.png"),
            "picture": [library.picture(picture_id) for picture_id in range(1, 20)],
            "identify": library.identify(hits[0].digest),
            "concepts": library.concepts(),
            "teach": library.teach("launch pad"),
        }
        yield f"describe.objects[].mask has dtype {description.objects[0].mask.dtype}"
        (triple,) = library.sparql("CONSTRUCT { <a:a> <a:b> 1 } {}")
        yield f"sparql[].text is a {type(triple.text).__name__}"
        columns = library.export("csv", hits=hits).splitlines()[0].split(",")
        for column_count in range(1, len(columns) + 1):  # a later release may append columns
            yield f"csv header {','.join(columns[:column_count])}"
    results["read_dataset"] = read_dataset(dataset / "coco.json")
    results["read_catalogue"] = read_catalogue(dataset / "catalogue.csv", [dataset / "0.png"])
    for name, result in results.items():
        yield from list_fields(name, result)


def list_evaluation_fields(temporary_directory, sample_directory):
    evaluation = evaluate(
        write_dataset(temporary_directory / "dataset") / "labels.csv",
        paper="kernel",
        repeats=1,
        feedback=1,
        settings={"k": 2},
        library=temporary_directory / "library",
        encoder=SyntheticEncoder(),
        detector=SyntheticDetector(),
    )
    yield from list_fields("evaluate", evaluation)
    yield from list_fields("json", json.loads(evaluation.json()))


def list_command_names(temporary_directory, sample_directory):
    """Yield each command's options, and the keys that `--json` prints."""
    path = unpack_fixture("photographs", temporary_directory / "photographs")

    def run_command(*arguments):
        command = [sys.executable, "-m", "semblant", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout

    for command in (*COMMANDS.split(), "serve", "eval"):
        for line in run_command(command, "--help").partition("Options:")[2].splitlines():
            if line.startswith("  -"):
                words = line.split("  ")[1].replace(",", " ").split()
                yield from (f"{command} {word}" for word in words if word.startswith("-"))
    for name, arguments in {
        "search": ["search", "--where", "cup"],
        "answer": ["search", "--where", "cup", "--answer"],
        "describe": ["describe", sample_directory / "chelsea.png"],
        "duplicates": ["duplicates"],
        "status": ["status"],
        "check": ["check"],
        "index": ["index"],
        "teach": ["teach", "launch pad"],
    }.items():
        for line in run_command(*arguments, "--json", "--library", path).splitlines():
            yield from list_fields(f"{name} --json", json.loads(line))


def list_http_names(temporary_directory, sample_directory):
    """Yield each route with its parameters, and the keys of its response."""
    path = unpack_fixture("photographs", temporary_directory / "photographs")
    token = "0123456789abcdef"
    app = create_app(path, token=token)
    headers = {"Authorization": f"Bearer {token}"}
    with TestClient(app, base_url="http://localhost", headers=headers) as client:
        for route, operations in client.get("/openapi.json").json()["paths"].items():
            for method, operation in operations.items():
                # The name of a path parameter is not part of a request.
                segments = ("{}" if part.startswith("{") else part for part in route.split("/"))
                name = f"{method.upper()} {'/'.join(segments)}"
                yield name
                for parameter in operation.get("parameters", ()):
                    if parameter["in"] == "query":
                        yield f"{name}?{parameter['name']}"
        upload = client.post(
            "/api/uploads", content=(sample_directory / "chelsea.png").read_bytes()
        )
        (hit, *_) = client.get("/api/search?where=cup").json()["hits"]
        teaching = {"name": "tabby", "examples": [upload.json()["id"]], "is_a": "cat"}
        responses = {
            "uploads": upload,
            "search": client.get("/api/search?where=cup"),
            "picture": client.get(f"/api/pictures/{hit['id']}"),
            "pictures": client.get(f"/api/pictures?digest={hit['digest']}"),
            "description": client.get(f"/api/pictures/{upload.json()['id']}/description"),
            "concepts": client.get("/api/concepts"),
            "duplicates": client.get("/api/duplicates"),
            "status": client.get("/api/status"),
            "check": client.post("/api/check"),
            "teach": client.post("/api/teach", json=teaching),
            "error": client.get("/api/pictures/999"),
        }
    for name, response in responses.items():
        yield f"{name} has status {response.status_code}"
        yield from list_fields(name, response.json())


NAME_LISTERS = {
    "signatures": list_signatures,
    "results": list_result_fields,
    "evaluation": list_evaluation_fields,
    "commands": list_command_names,
    "http": list_http_names,
}
