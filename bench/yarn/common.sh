# shellcheck shell=bash
# What the scripts here share. Each defines `prepare`, which fills $WORK, and `measure`, which runs
# beside a cluster. MAPFOLD may name a built executable, and PYTHON an interpreter that has numpy.
set -euo pipefail
script=$(readlink -f "$0")
cd "$(dirname "$script")/../.."
cores=$(nproc) container_mb=1792

# Writes seeded input of a kind and a scale to $WORK/in.
generate() {
  if [[ -z ${PYTHON:-} ]]; then
    local venv=${XDG_CACHE_HOME:-$HOME/.cache}/mapfold-bench/venv
    [[ -d $venv ]] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --requirement bench/requirements.txt
    PYTHON=$venv/bin/python
  fi
  "$PYTHON" bench/generate.py "$1" "$WORK/in" --scale "$2"
}

on_yarn() {
  XDG_STATE_HOME=$WORK "$MAPFOLD" "$@" --runner yarn
}

main() {
  if [[ -n ${CLUSTER_DIR:-} ]]; then
    # Closing a file waits for the NameNode, so a thousand in turn would take minutes.
    hadoop fs -put -t 64 "$WORK/in" /in 2>/dev/null
    # The daemons' first job is their slowest, so it is not measured.
    on_yarn sort "file://$PWD/samples/docs" hdfs:///warm --quiet
    measure
    return
  fi
  if [[ -z ${MAPFOLD:-} ]]; then
    cargo build --release --locked --package mapfold-cli
    MAPFOLD=${CARGO_TARGET_DIR:-target}/release/mapfold
  fi
  WORK=$(mktemp -d)
  export MAPFOLD WORK
  trap 'rm -rf "$WORK"' EXIT
  prepare
  # Beside the tasks there is room for two application masters, since one lingers after its job.
  CLUSTER_MB=$((cores * container_mb + 2 * 768)) scripts/hadoop/with-cluster "$script" "$@"
}
