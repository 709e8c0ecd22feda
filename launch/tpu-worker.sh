#!/usr/bin/env bash
# The half of tpu.sh that runs on each worker.
set -euo pipefail
base=$HOME/xljax-launch
command=$1
shift

# Held while xljax runs. gcloud repeats a command whose connection dropped, and that must not start a second one.
exec 9>"$base/lock"
lock() {
  flock -n 9 && return
  echo "xljax is already running on $HOSTNAME." >&2
  exit 1
}

case $command in
  install)
    lock
    cd "$base"
    # The image's Python is too old, so uv fetches one.
    [[ -x tools/bin/uv ]] || python3 -m pip install --quiet --target tools uv
    tools/bin/uv venv --quiet --allow-existing --python 3.11 venv
    tools/bin/uv pip install --quiet --python venv/bin/python --constraint source/constraints.txt \
      --reinstall-package xljax "./source[$1]"
    ;;
  run)
    lock
    [[ -x $base/venv/bin/xljax ]] || { echo "xljax is not installed on $HOSTNAME." >&2 && exit 1; }
    setsid nohup bash "$0" supervise "$@" 8>&9 </dev/null >>"$base/log" 2>&1 &
    ;;
  supervise)
    # This holds the lock, as descriptor 8. xljax gets none, lest a stray child of it keep the lock.
    PYTHONUNBUFFERED=1 "$base/venv/bin/xljax" train "$@" --distributed 8>&- 9>&- &
    echo $! >"$base/pid"
    status=0
    wait $! || status=$?
    rm "$base/pid"
    echo "xljax exited with status $status on $HOSTNAME."
    ;;
  stop)
    # A reboot leaves the pid file behind, but not the lock.
    if flock -n 9; then echo "xljax is not running."; else kill -TERM "$(<"$base/pid")"; fi
    ;;
  logs) exec tail -n 50 -F "$base/log" ;;
esac
