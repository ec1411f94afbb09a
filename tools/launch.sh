# What the dist_ and slurm_ scripts share. The variables are those of MMAction2's scripts.
TOOLS=$(dirname "${BASH_SOURCE[0]}")
# With no environment active, use the one that `make` set up.
if [ -z "${PYTHON:-}${VIRTUAL_ENV:-}" ] && [ -x "$TOOLS/../.venv/bin/python" ]; then
    PYTHON=$TOOLS/../.venv/bin/python
fi
PYTHON=${PYTHON:-python}

# launch_locally PROCESSES TOOL [ARGUMENTS]
launch_locally() {
    exec "$PYTHON" -m torch.distributed.run \
        --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" --nproc-per-node="$1" \
        --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" \
        "$TOOLS/$2" "${@:3}" --launcher pytorch
}

# launch_with_slurm PARTITION JOB_NAME TOOL [ARGUMENTS]
launch_with_slurm() {
    local gpus=${GPUS:-4} extra warning=()
    local per_node=${GPUS_PER_NODE:-$((gpus < 8 ? gpus : 8))}
    read -ra extra <<<"${SRUN_ARGS:-}"
    # At its time limit srun kills its tasks outright, so training asks to be warned, and saves.
    if [ "$3" = train.py ]; then warning=(--signal=TERM@120); fi
    export MASTER_PORT=${PORT:-${MASTER_PORT:-29500}}
    exec srun --partition="$1" --job-name="$2" --gres=gpu:"$per_node" --ntasks="$gpus" \
        --ntasks-per-node="$per_node" --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 \
        "${warning[@]}" "${extra[@]}" "$PYTHON" -u "$TOOLS/$3" "${@:4}" --launcher slurm
}
