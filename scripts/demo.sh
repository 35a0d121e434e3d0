#!/usr/bin/env bash
# Set up .venv if needed, then run the demo. Arguments go to `smartstart demo`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup.sh"
exec "$root/.venv/bin/smartstart" demo "$@"
