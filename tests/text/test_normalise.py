import subprocess
import sys
import unicodedata
from string import ascii_letters, ascii_lowercase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textdwv.text.normalise import fold

SPAM = "A Cheap Copy, EXPO price: Quick brown foxes jump over a lazy dog. I accept"
DISGUISES = {
    "Cyrillic": str.maketrans("aeopcxiAEOPCXI", "аеорсхіАЕОРСХІ"),
    "Greek": str.maketrans("aoivpcAEOPXI", "αοινρϲΑΕΟΡΧΙ"),
    "every letter": str.maketrans(ascii_lowercase, "аЬсԁеꬵɡһіјкӏмոорԛгѕтսνԝхуᴢ"),
    "small capitals": str.maketrans(ascii_letters, "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡxʏᴢ" * 2),
    "generated capitals": str.maketrans(ascii_lowercase, "ᴀʙᴄᴅᴇғɢʜɪᴊᴋʟᴍɴᴏᴘǫʀsᴛᴜᴠᴡxʏᴢ"),
    "bold": {ord(c): 0x1D41A + n for n, c in enumerate(ascii_lowercase)},
    "squared": {ord(c): 0x1F170 + n for n, c in enumerate(ascii_lowercase)},
    "fullwidth": {ord(c): ord(c) + 0xFEE0 for c in ascii_letters},
    **{
        f"U+{ord(unseen):04X}": {ord(c): c + unseen for c in ascii_letters}
        for unseen in "\u200b\u200d\xad\ufeff\u2060\u034f\ufe0f\u0336\u3164\U000e0041"
    },
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_disguises_come_off(disguise):
    assert fold(SPAM.translate(DISGUISES[disguise])) == SPAM.lower()


def test_a_word_wholly_in_look_alikes_follows_its_text():
    assert fold("your free сору") == "your free copy"
    assert fold("это просто сор") == "это просто сор"


@pytest.mark.parametrize(
    "text",
    [
        "Привет! Как у вас с погодой? Москва, РОССИЯ",
        "Москва",
        "Привет мир",
        "Welcome to Москва",
        "Сравнение Windows с Linux, see http://example.org",
        "Καλημέρα, και το νέο ΤΡΕΝΟ",
        "Let α be small",
        "Crème brûlée, Straße, Łódź, Việt Nam, ışık, Azərbaycan",
        "中文邮件。こんにちは 한국어 with English",
        "مرحبا بالعالم שלום עולם नमस्ते สวัสดี",
    ],
)
def test_real_text_only_loses_its_case(text):
    assert fold(text) == text.lower()


@given(st.text("ae1 éñ\u0301\u0308ﬁ™½…\xa0Ａ，ｶﾞ中が㎏한\u1112\u1161"))
def test_agrees_with_nfkc(text):
    assert fold(text) == unicodedata.normalize("NFKC", text).lower()


@given(st.text(st.characters()))
def test_any_text_folds_to_valid_unicode(text):
    assert "\u200b" not in fold(text + "\ud800\u200b").encode().decode()


def test_ordinary_text_loads_no_confusables():
    code = (
        "import sys; from textdwv.text.normalise import fold;"
        "fold('“Café” 中文，한국어 ™ 😀 привет'); sys.exit('disarm' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
