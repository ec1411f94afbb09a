#!/usr/bin/env bash
# An empty CHECKPOINT ('') tests frozen CLIP.
set -euo pipefail
if [ $# -lt 3 ]; then echo "usage: $0 CONFIG CHECKPOINT GPUS [arguments of test.py]" >&2; exit 2; fi
source "$(dirname "$0")/launch.sh"
launch_locally "$3" test.py "$1" ${2:+"$2"} "${@:4}"
