#!/usr/bin/env bash
# NICT's Myanmar to English system. Arguments go to `smartstart run`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup.sh"
exec "$root/.venv/bin/smartstart" run "$root/configs/myanmar.yaml" "$@"
