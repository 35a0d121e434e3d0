#!/usr/bin/env bash
# NICT's Tables 5 and 6. Arguments go to `smartstart run`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup.sh" indic
exec "$root/.venv/bin/smartstart" run "$root/configs/indic.yaml" "$@"
