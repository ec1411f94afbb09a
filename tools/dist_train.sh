#!/usr/bin/env bash
set -euo pipefail
if [ $# -lt 2 ]; then echo "usage: $0 CONFIG GPUS [arguments of train.py]" >&2; exit 2; fi
source "$(dirname "$0")/launch.sh"
launch_locally "$2" train.py "$1" "${@:3}"
