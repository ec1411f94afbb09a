#!/usr/bin/env bash
# Install mmovar into PYTHON's environment, with the steps that `pip install` alone leaves out.
# TORCH_INDEX names an index to take PyTorch from, such as https://download.pytorch.org/whl/cpu.
set -euo pipefail
if [ $# -lt 2 ]; then echo "usage: $0 PYTHON ARGUMENTS_OF_PIP_INSTALL" >&2; exit 2; fi
install=("$1" -m pip install)

"${install[@]}" --quiet --upgrade pip
if [ -n "${TORCH_INDEX:-}" ]; then
    "${install[@]}" --index-url "$TORCH_INDEX" torch torchvision
fi
"${install[@]}" "${@:2}"
# pip has left this out on ARM, where its requirement decord doesn't exist.
"${install[@]}" --quiet --no-deps mmaction2==1.2.0
# The OpenMMLab packages pull in desktop OpenCV, which needs libGL. The last build installed wins.
"${install[@]}" --quiet --force-reinstall --no-deps opencv-python-headless
