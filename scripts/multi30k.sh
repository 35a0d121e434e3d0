#!/usr/bin/env bash
# Multi30k German to English, on a laptop. Arguments go to `smartstart run`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup.sh"
exec "$root/.venv/bin/smartstart" run "$root/configs/multi30k.yaml" "$@"
