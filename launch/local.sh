#!/usr/bin/env bash
# Trains in N processes on this machine, as if each were a host. See docs/launch.md.
set -euo pipefail

if [[ ! ${1:-} =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: [DEVICES=1] [PYTHON=python3] $0 N [arguments of xljax train]" >&2
  exit 2
fi
count=$1
shift
python=${PYTHON:-python3}
export JAX_PLATFORMS=cpu JAX_NUM_CPU_DEVICES=${DEVICES:-1}
port=$("$python" -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')

signal=
trap signal=INT INT
trap signal=TERM TERM HUP

# Each gets its own process group. Otherwise Ctrl-C would reach it twice, and the second would stop the save.
set -m
pids=()
for ((id = 0; id < count; id++)); do
  "$python" -m xljax.main "$@" --coordinator="127.0.0.1:$port" --processes="$count" --process-id="$id" </dev/null &
  pids[id]=$!
done
set +m

# Polling tells which failed first, and that one is the cause.
status=0
while ((${#pids[@]})); do
  sleep 0.1 || true
  if [[ $signal ]]; then
    kill -s "$signal" "${pids[@]}" 2>/dev/null || true
    signal=
  fi
  for id in "${!pids[@]}"; do
    kill -0 "${pids[id]}" 2>/dev/null && continue
    wait "${pids[id]}" || status=$((status ? status : $?))
    unset "pids[id]"
  done
done
exit "$status"
