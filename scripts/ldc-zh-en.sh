#!/usr/bin/env bash
# Smart-Start's Table 1. Arguments go to `smartstart run`.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup.sh" zh
exec "$root/.venv/bin/smartstart" run "$root/configs/ldc-zh-en.yaml" "$@"
