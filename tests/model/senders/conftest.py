import pytest

from tests.model.senders.messages import FRIEND, NOTE, RECEIPT, SHOP, mail
from textdwv import Classifier


@pytest.fixture(scope="module")
def trained(labelled):
    known = [mail(SHOP, RECEIPT.format(n=n)) for n in range(6)]
    known += [mail(FRIEND, f"{NOTE} See you at {n}.") for n in range(6)]
    return Classifier.train(labelled + known, [d.label for d in labelled] + ["ham"] * len(known))
