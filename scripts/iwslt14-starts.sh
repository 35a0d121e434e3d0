#!/usr/bin/env bash
# Smart-Start's Figure 3. Arguments go to `smartstart run`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup.sh"
exec "$root/.venv/bin/smartstart" run "$root/configs/iwslt14-starts.yaml" "$@"
