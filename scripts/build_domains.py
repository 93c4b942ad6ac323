"""Build the bundled list of popular domains: python scripts/build_domains.py FILE

FILE is the Chrome UX Report's million most visited sites, in any of the forms in which it is
published: a CSV file of origins, which may be gzipped; MISP's warning list in JSON; or one name
on each line.
"""

import argparse
import gzip
import json
from pathlib import Path
from urllib.parse import urlsplit

from textdwv.senders.addresses import registrable
from textdwv.senders.reputation import POPULAR_PATH, popular_hashes


def domains(path: Path) -> set[str]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    lines = json.loads(data)["list"] if path.suffix == ".json" else data.decode().split()
    origins = (line.partition(",")[0] for line in lines)
    hosts = (urlsplit(origin).hostname or origin for origin in origins)
    return {registrable(host) for host in hosts if "." in host}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--output", type=Path, default=Path(POPULAR_PATH))
    arguments = parser.parse_args()
    found = domains(arguments.file)
    popular_hashes(found).tofile(arguments.output)
    print(f"Wrote {len(found):,} domains to {arguments.output}.")
