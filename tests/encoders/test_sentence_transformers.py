"""Real models that have no ONNX file. The tickets are model-written."""

import json
from importlib.util import find_spec

import pytest

from textdwv.encoders.encoder import Encoder

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not find_spec("sentence_transformers"), reason="needs sentence-transformers and PyTorch"
    ),
]

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
FOREIGN = {
    "billing": [
        "Mir wurde der Betrag zweimal abgebucht, bitte erstatten Sie ihn.",
        "Ma facture comporte un montant erroné.",
        "Necesito una copia de la factura del mes pasado.",
        "Il pagamento con la carta non è andato a buon fine.",
        "С меня дважды списали деньги за подписку.",
        "我的订阅被扣了两次费，请退款。",
    ],
    "bug": [
        "Die App stürzt beim Öffnen sofort ab.",
        "L'application se fige quand j'enregistre un fichier.",
        "La aplicación se cierra sola al abrir un informe.",
        "Il pulsante di esportazione mostra un errore.",
        "Приложение зависает при загрузке фото.",
        "应用一打开就崩溃。",
    ],
    "login": [
        "Ich habe mein Passwort vergessen und komme nicht in mein Konto.",
        "Je n'arrive pas à me connecter à mon compte.",
        "Mi cuenta está bloqueada y no puedo iniciar sesión.",
        "Il codice di verifica per accedere non funziona.",
        "Не могу войти в аккаунт, пароль не подходит.",
        "我忘记了密码，无法登录。",
    ],
    "shipping": [
        "Mein Paket ist noch nicht angekommen.",
        "Mon colis a été livré à la mauvaise adresse.",
        "¿Cuándo llegará mi pedido?",
        "Il pacco è arrivato danneggiato.",
        "Где моя посылка? Доставка задерживается.",
        "我的包裹还没有送到。",
    ],
}


def test_english_examples_route_tickets_in_six_other_languages(cli, pytestconfig, tmp_path):
    model = ["--model", tmp_path / "tickets.dwv"]
    cli("train", pytestconfig.rootpath / "corpora/tickets.csv", "--encoder", MULTILINGUAL, *model)
    asked = [(text, label) for label, texts in FOREIGN.items() for text in texts]
    asked += [("Wie wird das Wetter morgen?", "unsure"), ("Raconte-moi une blague.", "unsure")]
    lines = "\n".join(text for text, _ in asked)
    rows = map(json.loads, cli("classify", "-", "--lines", *model, input=lines).stdout.splitlines())
    verdicts = [(row["verdict"], label) for row, (_, label) in zip(rows, asked, strict=True)]
    assert all(verdict in (label, "unsure") for verdict, label in verdicts)
    assert sum(verdict != "unsure" for verdict, _ in verdicts) >= 20


def test_e5_gets_the_prompt_that_its_card_asks_for():
    from sentence_transformers import SentenceTransformer

    [theirs] = SentenceTransformer("intfloat/e5-small-v2").encode(["query: Where is my parcel?"])
    [ours] = Encoder.of("intfloat/e5-small-v2").vectors(["Where is my parcel?"])
    assert ours == pytest.approx(theirs, abs=1e-5)
