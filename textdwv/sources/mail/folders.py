"""What a mail folder is for, and which label its mail gets. Names are paths joined by ``/``."""

import re
from collections.abc import Iterable
from enum import Enum
from functools import cache
from unicodedata import normalize

from textdwv.labels import HAM, SPAM
from textdwv.sources.options import ReadOptions


class Role(Enum):
    """Each value is the word that the user sees."""

    INBOX = "inbox"
    JUNK = "junk"
    TRASH = "trash"
    DRAFTS = "drafts"
    SENT = "sent"
    ARCHIVE = "archive"
    VIRTUAL = "listed elsewhere"  # "All Mail", "Starred": views of mail in other folders.
    NOT_MAIL = "not mail"
    DOUBTFUL = "in a subfolder named like junk"  # "Research/Spam" may hold either kind.
    OWN = "own"


_NAMES = {
    Role.INBOX: """inbox, maildir, posteingang, boîte de réception, bandeja de entrada, recibidos,
        posta in arrivo, caixa de entrada, postvak in, inkorg, inkorgen, indbakke, innboks,
        saapuneet, postilaatikko, odebrane, skrzynka odbiorcza, doručená pošta, doručené,
        beérkezett üzenetek, beérkező levelek, gelen kutusu, входящие, вхідні, 收件箱, 收件匣,
        受信トレイ, 받은편지함""",
    Role.JUNK: """junk, spam, junk email, junk mail, bulk, bulk mail, spam mail, spam email,
        spambox, spamverdacht, unerwünscht, courrier indésirable, indésirables, pourriel,
        pourriels, correo no deseado, no deseado, correo basura, posta indesiderata, indesiderata,
        lixo eletrônico, lixo eletrónico, email de lixo, ongewenste email, ongewenst, skräppost,
        uønsket mail, uønsket post, uønsket epost, søppelpost, roskaposti, wiadomości-śmieci,
        niechciane, nevyžádaná pošta, levélszemét, gereksiz eposta, önemsiz eposta, istenmeyen,
        спам, нежелательная почта, небажана пошта, ανεπιθύμητα, 垃圾邮件, 垃圾郵件, 迷惑メール,
        스팸, 스팸함, 스팸편지함, 스팸메일함, 정크 메일""",
    Role.TRASH: """trash, bin, deleted, deleted items, deleted messages, wastebasket, papierkorb,
        gelöscht, gelöschte elemente, gelöschte objekte, corbeille, éléments supprimés, papelera,
        elementos eliminados, cestino, posta eliminata, lixeira, lixo, itens excluídos,
        itens eliminados, prullenbak, verwijderde items, papperskorg, papperskorgen,
        borttagna objekt, borttaget, papirkurv, slettet post, slettede elementer, roskakori,
        poistetut, kosz, elementy usunięte, koš, odstraněná pošta, kuka, törölt elemek, çöp kutusu,
        silinmiş öğeler, корзина, удаленные, удалённые, кошик, 已删除, 已删除邮件, 垃圾桶, 垃圾箱,
        废纸篓, 刪除的郵件, ゴミ箱, ごみ箱, 削除済みアイテム, 휴지통, 지운편지함""",
    Role.DRAFTS: """drafts, draft, templates, outbox, unsent messages, entwürfe, entwurf, vorlagen,
        postausgang, brouillons, boîte d'envoi, borradores, bandeja de salida, bozze,
        posta in uscita, rascunhos, caixa de saída, concepten, postvak uit, utkast, kladder,
        luonnokset, wersje robocze, kopie robocze, koncepty, piszkozatok, taslaklar, черновики,
        исходящие, чернетки, 草稿, 草稿箱, 下書き, 임시보관함""",
    Role.SENT: """sent, sent items, sent mail, sent messages, gesendet, gesendete elemente,
        gesendete objekte, envoyés, éléments envoyés, messages envoyés, enviados, enviadas,
        elementos enviados, inviata, inviati, posta inviata, itens enviados, emails enviados,
        verzonden, verzonden items, verzonden berichten, skickat, skickade objekt, sendt,
        sendt post, sendte elementer, lähetetyt, wysłane, elementy wysłane, odeslaná pošta,
        odeslané, elküldött elemek, elküldött levelek, gönderilmiş öğeler, gönderilmiş postalar,
        отправленные, надіслані, 已发送, 已发送邮件, 已发邮件, 寄件備份, 送信済み, 送信済みメール,
        送信済みアイテム, 보낸편지함""",
    Role.ARCHIVE: """archive, archives, archived, archiv, archiviert, archivés, archivo,
        archivados, archivio, archiviati, arquivo, arquivadas, archief, gearchiveerd, arkiv,
        archiwum, архив, 存档, 封存, アーカイブ, 보관함""",
    Role.VIRTUAL: """all mail, starred, flagged, alle nachrichten, markiert, tous les messages,
        suivis, destacados, tutti i messaggi, speciali, todos os emails, com estrela,
        alle email, met ster, вся почта, помеченные, 所有邮件, すべてのメール, 전체보관함""",
    Role.NOT_MAIL: "chat, chats, calendar, contacts, sync issues, conversation history",
}
_SPECIAL_USE = {  # RFC 6154 and RFC 8457
    "\\junk": Role.JUNK,
    "\\trash": Role.TRASH,
    "\\drafts": Role.DRAFTS,
    "\\sent": Role.SENT,
    "\\archive": Role.ARCHIVE,
    "\\all": Role.VIRTUAL,
    "\\flagged": Role.VIRTUAL,
    "\\important": Role.VIRTUAL,
}
_PREFIX = re.compile(r"(?i)^(?:inbox|\[gmail\]|\[google mail\])[/.]")


def name_key(name: str) -> str:
    """Return the form in which names are compared, so that "Junk E-mail" is "junk_email"."""
    return re.sub(r"[\s_.'’-]", "", normalize("NFC", name).casefold())


@cache
def _roles() -> dict[str, Role]:
    return {name_key(name): role for role, names in _NAMES.items() for name in names.split(",")}


def role_of(name: str, flags: Iterable[str] = (), junk_folder: str | None = None) -> Role:
    r"""Return a folder's role from the user's choice, its SPECIAL-USE flags or its name.

    >>> [role_of(name).name for name in ("INBOX/Spamverdacht", "Trash/2023", "Work")]
    ['JUNK', 'TRASH', 'OWN']
    >>> role_of("Quarantine", ["\\HasNoChildren", "\\Junk"]).name
    'JUNK'
    """
    if junk_folder and is_named(name, junk_folder):
        return Role.JUNK
    for flag in flags:
        if flag.lower() in _SPECIAL_USE:
            return _SPECIAL_USE[flag.lower()]
    parts = _PREFIX.sub("", name).split("/")
    # Thunderbird adds "-1" to the file of a folder that it has had to create again.
    top, *lower = (_roles().get(name_key(re.sub(r"-\d$", "", part)), Role.OWN) for part in parts)
    if top in (Role.JUNK, Role.TRASH):
        return Role.DOUBTFUL if top is Role.JUNK and lower else top
    for role in (top, *lower):
        if role in (Role.JUNK, Role.TRASH, Role.DRAFTS, Role.SENT):
            return Role.DOUBTFUL if role is Role.JUNK else role
    if top is Role.OWN and name.startswith(("[Gmail]/", "[Google Mail]/")):
        return Role.VIRTUAL  # Only Gmail's own folders lie there.
    return Role.OWN if lower and top is Role.INBOX else top


def label_of(name: str, role: Role, options: ReadOptions) -> str | None:
    """Return the label for a folder of a mail account, or None if its mail is left out."""
    if role is Role.OWN and options.folder_labels:
        return _PREFIX.sub("", name)
    return {Role.JUNK: SPAM, Role.INBOX: HAM, Role.ARCHIVE: HAM, Role.OWN: HAM}.get(role)


def is_named(name: str, wanted: str) -> bool:
    """Whether the user means this folder, or one above it, by ``wanted``.

    >>> is_named("INBOX/Lists/Python", "lists"), is_named("Lists/Python", ".Lists.Python")
    (True, True)
    """
    key = name_key(_PREFIX.sub("", wanted).replace("/", ""))
    parts = _PREFIX.sub("", name).split("/")
    return any(name_key("".join(parts[: n + 1])) == key for n in range(len(parts)))


def decode_name(name: str) -> str:
    """Decode IMAP's modified UTF-7 (RFC 3501), which servers also use for names on disk.

    >>> decode_name("Entw&APw-rfe"), decode_name("R&-D"), decode_name("R&D-Team")
    ('Entwürfe', 'R&D', 'R&D-Team')
    """

    def decode(match: re.Match[str]) -> str:
        try:
            return f"+{match[1].replace(',', '/')}-".encode().decode("utf-7") if match[1] else "&"
        except UnicodeDecodeError:
            return match[0]

    return re.sub("&([A-Za-z0-9+,]*)-", decode, name)
