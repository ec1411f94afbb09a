#!/usr/bin/env bash
# Install the wheel in a new environment outside the checkout, and run the commands from there.
# Usage: wheel.sh PYTHON, of an environment that lends its dependencies to save downloading them.
set -euo pipefail
lender=$(realpath --no-symlinks "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Building from a copy keeps an earlier build's files out of the wheel.
mkdir "$scratch/source"
cp -r mmovar configs setup.py pyproject.toml README.md LICENSE "$scratch/source"
cd "$scratch"
"$lender" -m pip wheel --quiet --no-deps --wheel-dir wheels ./source
rm -r source
"$lender" -m venv --without-pip env
"$lender" -m pip --python env/bin/python install --quiet --no-deps wheels/*.whl
packages='import site; print(site.getsitepackages()[0])'
"$lender" -c "$packages" >"$(env/bin/python -c "$packages")/lender.pth"
export PATH=$scratch/env/bin:$PATH

python -c 'import sys, mmovar; assert mmovar.config_path("simva/demo.py").startswith(sys.prefix)'
python -c 'from mmovar.catalog import build_vocabulary; build_vocabulary("k400", "described")'
python -c 'import mmovar.server as s, os; assert {"index.html", "main.js", "style.css", "icon.svg"} <= {*os.listdir(s.__path__[0] + "/page")}'
mmovar reproduce simva --table 3 --dry-run >/dev/null
mmovar demo --methods clip
if command -v cc >/dev/null; then
    export MMOVAR_BACKEND=c  # Fail, and don't fall back, if the wheel lacks the kernels' source.
fi
short=(--cfg-options train_cfg.max_epochs=1 num_frames=2 log_level=WARNING)
mmovar train simva/demo "${short[@]}"
mmovar test simva/demo work_dirs/simva/demo "${short[@]}"
mmovar predict 'work_dirs/demo/shapes/base/red square rising/000.mp4' \
    --checkpoint work_dirs/simva/demo/epoch_1.pth --labels 'red square rising' 'blue triangle growing'

# mim gets a folder of its own, since it needs a setuptools from before pkg_resources was dropped.
"$lender" -m pip install --quiet --target mim --no-deps openmim
"$lender" -m pip install --quiet --target mim --no-warn-conflicts \
    click colorama model-index pandas requests tabulate 'setuptools<81'
mim() { PYTHONPATH=$scratch/mim python -m mim "$@"; }
mim search mmovar --model simva --dataset hmdb51 --json found.json
python -c 'import json; assert {*json.load(open("found.json"))["config"]} == {"simva_hmdb51_b2n", "simva_hmdb51_fs"}'
mim train mmovar simva_demo.py --work-dir by_mim "${short[@]}"
mim test mmovar simva_demo.py --checkpoint by_mim --work-dir by_mim "${short[@]}"
python -c 'import json, sys; a, b = (json.load(open(f"{it}/results.json"))["metrics"] for it in sys.argv[1:]); assert a == b' by_mim work_dirs/simva/demo
echo 'The wheel works.'
