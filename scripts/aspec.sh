#!/usr/bin/env bash
# NICT's Table 2. Arguments go to `smartstart run`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup.sh" ja
exec "$root/.venv/bin/smartstart" run "$root/configs/aspec.yaml" "$@"
