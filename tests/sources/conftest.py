import pytest

from textdwv.reading import labelled_shards
from textdwv.sources.discover import shards
from textdwv.sources.options import ReadOptions
from textdwv.sources.tally import Tally


@pytest.fixture
def tally():
    return Tally()


@pytest.fixture
def raws(tally):
    def read(*paths, **options):
        found = shards(paths, ReadOptions(**options), tally)
        return [raw for shard in found for raw in shard.read()]

    return read


@pytest.fixture
def labelled(tally):
    """Read labelled sources as {text or subject: label}."""

    def name(data):
        return data if isinstance(data, str) else data.split(b"Subject: ")[1].split()[0].decode()

    def read(*sources, **options):
        found = labelled_shards(sources, ReadOptions(**options), tally)
        return {name(raw.data): raw.label for shard in found for raw in shard.read()}

    return read


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write files into the working directory, and return the first one's name."""
    monkeypatch.chdir(tmp_path)

    def write_files(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return next(iter(files))

    return write_files
