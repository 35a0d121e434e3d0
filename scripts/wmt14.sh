#!/usr/bin/env bash
# Smart-Start's Table 3. Arguments go to `smartstart run`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup.sh"
exec "$root/.venv/bin/smartstart" run "$root/configs/wmt14.yaml" "$@"
