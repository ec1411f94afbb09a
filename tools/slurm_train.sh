#!/usr/bin/env bash
set -euo pipefail
if [ $# -lt 3 ]; then echo "usage: $0 PARTITION JOB_NAME CONFIG [arguments of train.py]" >&2; exit 2; fi
source "$(dirname "$0")/launch.sh"
launch_with_slurm "$1" "$2" train.py "${@:3}"
