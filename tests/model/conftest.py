import pytest

from textdwv import Classifier, read, read_labelled


@pytest.fixture(scope="session")
def labelled(pytestconfig):
    return list(read_labelled(pytestconfig.rootpath / "corpora/labelled"))


@pytest.fixture(scope="session")
def tickets(pytestconfig):
    return list(read_labelled(pytestconfig.rootpath / "corpora/tickets.csv"))


@pytest.fixture(scope="session")
def sample(pytestconfig):
    return list(read(pytestconfig.rootpath / "corpora/sample.mbox"))


@pytest.fixture(scope="session")
def trained(labelled):
    """A model in memory that tests must not change."""
    return Classifier.train(labelled)


@pytest.fixture
def path(trained, tmp_path):
    """A copy of that model, alone in its folder."""
    path = tmp_path / "models" / "mail.dwv"
    trained.save(path)
    return path


@pytest.fixture
def model(path):
    return Classifier.load(path, auto_refit=False)
