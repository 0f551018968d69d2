#!/usr/bin/env bash
# try_install.sh wheel|sdist|git [PYTHON]
# Installs Semblant into a new environment outside the checkout, with empty caches, and uses it.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work_directory=$(mktemp -d)
trap 'kill "${server_pid:-}" 2>/dev/null || true; rm -rf "$work_directory"' EXIT
cd "$work_directory"
export PIP_NO_CACHE_DIR=1 SEMBLANT_CACHE=$work_directory/cache SEMBLANT_LIBRARY=$work_directory/library
unset PYTHONPATH

"${2:-python3}" -m venv env
if [ "$1" = git ]; then
    package=git+file://$root
else
    "${2:-python3}" -m venv builder
    builder/bin/pip install --quiet build
    builder/bin/python -m build --outdir dist "$root" >/dev/null  # the wheel is built from the sdist
    package=$(ls dist/*."$([ "$1" = wheel ] && echo whl || echo tar.gz)")
fi
env/bin/pip install --quiet "$package"
megabytes=$(($(du -sk env | cut -f1) * 1024 / 1000000))
echo "The environment takes $megabytes MB."
[ "$megabytes" -le 1100 ]
env/bin/python -c "import importlib.util, sys; sys.exit(bool(importlib.util.find_spec('torch')))"

env/bin/semblant demo >/dev/null
env/bin/semblant index cache/demo/samples
env/bin/semblant search "a cat" | grep chelsea
env/bin/semblant search --where "person and not car" | grep astronaut
env/bin/semblant sparql 'SELECT ?path { ?image a c:cat-n-01 ; sem:path ?path }' | grep chelsea
mkfifo address
env/bin/semblant serve --no-browser --port 0 >address &
server_pid=$!
read -r address <address
env/bin/python - "$address" <<'END'
import sys, urllib.request
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
address = sys.argv[1].partition("?")[0]  # the user who runs the server needs no token
assert b"<script" in opener.open(address).read()
assert b"chelsea" in opener.open(address + "api/search?q=cat").read()
END
echo "The $1 works."
