#!/usr/bin/env bash
# Run the tests that use a GPU, then the GPU benchmark. Usage: test-gpu.sh DATA [SCRATCH]
# DATA holds iwslt14-de-en/{train,valid}.{de,en}. VENV names an environment that is set up already.
# Without a GPU, the tests are skipped and the benchmark is a short smoke test.
set -euo pipefail
data=$(realpath "${1:?usage: test-gpu.sh DATA [SCRATCH]}")
scratch=$(realpath "${2:-$(mktemp -d)}")
cd "$(dirname "$0")/.."
[ -n "${VENV:-}" ] || scripts/setup.sh dev
python=${VENV:-.venv}/bin/python
status=0
"$python" -m pytest --numprocesses auto --maxprocesses 12 --quiet --tb=short -k cuda || status=$?
"$python" -u -m benchmarks --data "$data" --work "$scratch" --parts gpu
exit $status
