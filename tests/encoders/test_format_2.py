import lzma

from textdwv import Classifier


def test_a_model_of_format_2_is_refitted_from_its_stored_embeddings(
    pytestconfig, tmp_path, thesaurus
):
    packed = pytestconfig.rootpath / "tests/formats/2-encoder.dwv.xz"
    (tmp_path / "old.dwv").write_bytes(lzma.decompress(packed.read_bytes()))
    encoder = thesaurus()
    model = Classifier.load(tmp_path / "old.dwv", encoder=encoder)
    assert model.classify_one("Could you add a dark theme?").verdict == "wish"
    assert model.classify_one("remboursement").label == "billing"
    assert len(encoder.seen) < 10 < len(model.examples())
