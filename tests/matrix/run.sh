#!/usr/bin/env bash
# Install the wheel in one new environment after another, and run smoke.py in each.
# Usage: run.sh [ENVIRONMENT ...], each of which is one of:
#   oldest   the oldest Python, with the floor of every dependency in pyproject.toml
#   3.12     that Python, with the newest libraries
#   newest   the newest Python that this machine has, with the newest libraries
# By default: oldest, then every Python that pyproject.toml lists.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
# uv unpacks each wheel once, and links its files into every environment that needs it.
export UV_CACHE_DIR=${UV_CACHE_DIR:-$scratch/cache}
python3 -m venv "$scratch/uv"
"$scratch/uv/bin/pip" install --quiet uv
uv=$scratch/uv/bin/uv

pythons=($(sed -nE 's/.*"Programming Language :: Python :: (3\.[0-9]+)".*/\1/p' pyproject.toml))

# find_python VERSION: print its path. A pyenv shim is on PATH even where it can't run.
find_python() {
    local candidate
    for candidate in $(type -aP "python$1") "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python; do
        if "$candidate" -c '' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    return 1
}

fetch_python() {
    local tool
    if ! tool=$(type -P micromamba || type -P mamba || type -P conda); then
        echo "Python $1 is neither on PATH nor in pyenv. Install it, or micromamba." >&2
        return 1
    fi
    "$tool" create --quiet --yes --prefix "$scratch/run/python" \
        --override-channels --channel conda-forge "python=$1" >&2 &&
        echo "$scratch/run/python/bin/python"
}

newest_python() {
    local version
    for version in $(printf '%s\n' "${pythons[@]}" | sort --reverse --version-sort); do
        find_python "$version" && return
    done
    echo "None of Python ${pythons[*]} is on PATH or in pyenv." >&2
    return 1
}

# check ENVIRONMENT
check() {
    local python floors=() bin=$scratch/run/env/bin version=${1/oldest/${pythons[0]}}
    if [ "$1" = newest ]; then
        python=$(newest_python)
    else
        python=$(find_python "$version" || fetch_python "$version")
    fi
    if [ "$1" = oldest ]; then
        floors=($(sed -nE '/^dependencies/,/^]/ s/^ +"([^>"]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml))
    fi
    # Building from a copy keeps an earlier build's files out of the wheel.
    mkdir -p "$scratch/run/source"
    cp -r mmovar configs setup.py pyproject.toml README.md LICENSE "$scratch/run/source"
    cd "$scratch/run"
    "$uv" venv --quiet --python "$python" env
    local install=("$uv" pip install --quiet --python "$bin/python")
    echo decord >excluded.txt # As on ARM.
    "${install[@]}" --excludes excluded.txt ./source ${floors[@]+"${floors[@]}"}
    "${install[@]}" --no-deps mmaction2==1.2.0
    "${install[@]}" --reinstall --no-deps opencv-python-headless
    "$bin/python" "$root/tests/matrix/smoke.py"
}

[ $# -gt 0 ] || set -- oldest "${pythons[@]}"
summary=() status=0
for environment; do
    echo "=== $environment ==="
    SECONDS=0
    set +e
    (set -e; check "$environment")
    if [ $? = 0 ]; then verdict=passed; else verdict=FAILED status=1; fi
    set -e
    rm -rf "$scratch/run"
    summary+=("$environment: $verdict in $SECONDS s")
done
printf '%s\n' "${summary[@]}"
exit $status
