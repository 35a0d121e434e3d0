"""CTranslate2 on ./ctranslate2 and ./sources.json, printing as fairseq-generate does."""

import json
import os
import sys
import time
from pathlib import Path

import ctranslate2

batch_size, min_length, max_length = map(int, sys.argv[1:4])
thread_count = int(os.environ.get("OMP_NUM_THREADS", len(os.sched_getaffinity(0))))
translator = ctranslate2.Translator(
    "ctranslate2", "auto", compute_type=sys.argv[5], intra_threads=thread_count
)
sources = json.loads(Path("sources.json").read_text())

start_time = time.perf_counter()
results = translator.translate_batch(
    sources,
    max_batch_size=batch_size,
    beam_size=5,
    length_penalty=float(sys.argv[4]),
    min_decoding_length=min_length,
    max_decoding_length=max_length,
)
print(f"{len(sources) / (time.perf_counter() - start_time):.2f} sentences/s")
for index, result in enumerate(results):
    print(f"H-{index}\t0\t{' '.join(result.hypotheses[0])}")
time.sleep(0.1)  # the benchmark can read the peak memory only while this process runs
