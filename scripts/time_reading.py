"""Time the reading of mail in one process: python scripts/time_reading.py PATH...

It prints microseconds of CPU time a message. Caches start empty, as they do in a command.
"""

import gc
import sys
import time

from textdwv.sources.discover import shards
from textdwv.sources.options import ReadOptions
from textdwv.text.parse import parse, parse_all
from textdwv.vectors.headers import header_fields, traits

if __name__ == "__main__":
    gc.disable()
    parse(b"Content-Type: text/html\n\n<p style='color:white'>\xe9")  # Imports are not timed.
    print("| Mail | Messages | Parsing | Header fields and traits |\n|---|---|---|---|")
    for path in sys.argv[1:]:
        count, parsing, viewing = 0, 0.0, 0.0
        for shard in shards([path], ReadOptions()):
            raws = list(shard.read())
            start = time.process_time()
            documents = parse_all(raws)
            parsed = time.process_time()
            traits(documents, list(map(header_fields, documents)))
            count, parsing = count + len(raws), parsing + parsed - start
            viewing += time.process_time() - parsed
        print(f"| {path} | {count:,} | {parsing / count * 1e6:.0f} | {viewing / count * 1e6:.0f} |")
