"""`Translator` on the model in ., printing as fairseq-generate does: SOURCE_FILE [PRECISION]."""

import sys
import time
from pathlib import Path

from smartstart_fairseq import Translator
from smartstart_fairseq.patches import apply_command_patches

apply_command_patches()  # the allocator and oneDNN cache settings of the commands
translator = Translator.load(".", precision=sys.argv[2] if len(sys.argv) > 2 else None)
lines = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()

start_time = time.perf_counter()
translations = translator.translate(lines)
print(f"{len(lines) / (time.perf_counter() - start_time):.2f} sentences/s")
for index, text in enumerate(translations):
    print(f"H-{index}\t0\t{text}")
