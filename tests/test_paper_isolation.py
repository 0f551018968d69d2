"""The default method does not load the papers' code."""

from pathlib import Path

from support import run_python_code

SCRIPT = """
import sys
from support import open_fake_library

library = open_fake_library(sys.argv[1])
library.index(sys.argv[2])
(hit,) = library.search("red", where="not dog", limit=1)
library.search(like=hit)
library.status()
library.check()
library.forget(sys.argv[2])
print(*(name for name in sys.modules if name.startswith("semblant.") and "paper" in name))
"""


def test_only_the_registry_of_methods_is_imported(tmp_path, photos):
    code = f"import sys; sys.path.append({str(Path(__file__).parent)!r}){SCRIPT}"
    modules = run_python_code(code, tmp_path / "library", photos).split()
    assert set(modules) == {"semblant.papers", "semblant.papers.registry"}
