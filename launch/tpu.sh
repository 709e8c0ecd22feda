#!/usr/bin/env bash
# Trains on a Cloud TPU slice. See docs/launch.md.
set -euo pipefail

usage() {
  cat >&2 <<END
usage: TPU_NAME=NAME ZONE=ZONE $0 [--dry-run] COMMAND
  create       create the slice (ACCELERATOR, RUNTIME, SPOT)
  install      install this checkout on every worker (EXTRAS)
  run ARGS     start "xljax train ARGS" on every worker, detached
  logs         follow every worker's output
  stop         save a checkpoint and stop
  resume ARGS  create the slice if it is preempted or missing, then install and run
  delete       delete the slice
END
  exit 2
}

fail() {
  echo "$0: $1" >&2
  exit "$2"
}

call() {
  if [[ $dry_run ]]; then
    local line
    printf -v line '%q ' "$@"
    echo "${line% }"
  else
    "$@"
  fi
}

tpu() { call gcloud compute tpus tpu-vm "$@" --zone="$ZONE"; }

# on WORKERS ARGS runs tpu-worker.sh. The remote shell parses ARGS again, so they are quoted, in ASCII.
on() {
  local workers=$1 words
  shift
  words=$(LC_ALL=C && printf ' %q' "$@")
  tpu ssh "$TPU_NAME" --worker="$workers" --command="bash xljax-launch/source/launch/tpu-worker.sh$words"
}

create() {
  local flags=(--accelerator-type="${ACCELERATOR:-v6e-16}" --version="${RUNTIME:-v2-alpha-tpuv6e}")
  [[ ${SPOT:-0} == 0 ]] || flags+=(--spot)
  tpu create "$TPU_NAME" "${flags[@]}"
}

install() {
  local source=xljax-launch/source
  archive=${TMPDIR:-/tmp}/xljax.tar.gz
  if [[ ! $dry_run ]]; then
    archive=$(mktemp)
    trap 'rm -f "$archive"' EXIT
  fi
  call tar -czf "$archive" -C "$(dirname "$0")/.." --exclude=__pycache__ \
    pyproject.toml constraints.txt README.md LICENSE third_party configs xljax launch
  tpu scp "$archive" "$TPU_NAME:xljax.tar.gz" --worker=all
  tpu ssh "$TPU_NAME" --worker=all --command="rm -rf $source && mkdir -p $source && tar -xzf xljax.tar.gz -C $source"
  on all install "${EXTRAS:-tpu,gcs}"
}

revive() {
  local state
  # Unlike describe, list tells a missing slice from a failed request.
  local list=(tpu list --format='value(name.basename(),state)')
  if [[ $dry_run ]]; then
    "${list[@]}"
    echo "# If the slice is PREEMPTED:"
    state=PREEMPTED
  else
    state=$("${list[@]}" | awk -v name="$TPU_NAME" '$1 == name { print $2 }')
  fi
  case $state in
    READY) ;;
    PREEMPTED | TERMINATED)
      tpu delete "$TPU_NAME" --quiet
      create
      ;;
    "") create ;;
    *) fail "$TPU_NAME is $state. Try again when it is READY." 1 ;;
  esac
}

dry_run=
if [[ ${1:-} == --dry-run ]]; then
  dry_run=1
  shift
fi
[[ $# -gt 0 && ${TPU_NAME:-} && ${ZONE:-} ]] || usage
command=$1
shift
case $command in
  run | resume) (($#)) || usage ;;
  *) (($# == 0)) || usage ;;
esac
for word; do
  [[ $word != --dry-run ]] || fail "--dry-run goes before the command." 2
done

case $command in
  create) create ;;
  install) install ;;
  run) on all run "$@" ;;
  logs) on all logs ;;
  stop) on 0 stop ;;
  resume)
    revive
    install
    on all run "$@"
    ;;
  delete) tpu delete "$TPU_NAME" --quiet ;;
  *) usage ;;
esac
