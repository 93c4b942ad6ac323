"""Look a message's sender up in the user's rules, sent mail and examples, and give reasons."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from textdwv import reasons
from textdwv.senders import deception
from textdwv.senders.addresses import first_address, registrable
from textdwv.senders.contacts import ADDRESS, MESSAGE_ID, OWN_ADDRESS, Contacts, hashed
from textdwv.senders.history import (
    AUTHOR,
    DOMAIN,
    FAILED,
    FORWARDER,
    KNOWN_EXAMPLES,
    LIST,
    NAME,
    UNKNOWN,
    History,
    Record,
    check_of,
    keys,
    plain_name,
    record,
    site_key,
)
from textdwv.senders.identity import Identity, answered, identity
from textdwv.senders.reputation import is_popular
from textdwv.text.document import Document

ENOUGH_REPORTS = 3  # Of one sender, to junk whatever they write.
FORWARDER_EXAMPLES = 3
ALWAYS = 5  # This many passes or checks in a row are a habit.
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

# A firm's general address, from which its contact form may write too.
_DESK = re.compile(r"(?:info|contact|kontakt|contacto|hello|office|mail|support|admin|sales)@")


class Reputation(NamedTuple):
    """Evidence that holds for any mailbox."""

    popular: bool = False  # A popular domain, which is not free mail, vouches for the message.
    unlisted_links: bool = False  # It links only to others' domains, and none of them is popular.
    brand: bool = False  # Its sender's name is that of a brand, and its domain is not.
    warned: bool = False  # It has one of `reasons.WARNINGS`.


class Sender(NamedTuple):
    reputation: Reputation = Reputation()
    wanted: int = 0  # Examples from this author, or else from the domain that vouches for them.
    junk: int = 0
    is_service: bool = False
    shares_route: bool = False  # Others have sent spam through the same form, service or list.
    is_signed: bool = False  # Its domain vouches for it, and it links to no other.
    reasons: dict[str, str] = {}  # noqa: RUF012  # A sentence for each code.


class Senders:
    """``sites`` are the keys of those that check the user's mail. With None, any is believed."""

    def __init__(
        self,
        histories: Sequence[History] = (),
        contacts: Sequence[Contacts] = (),
        sites: Collection[int] | None = None,
    ) -> None:
        self._histories, self._sites = histories, sites
        self._known: dict[int, Record] = {}
        self._rules = [some for some in reversed(contacts) if some.rules]
        self._sent = [some for some in contacts if some.written]

    def find(self, document: Document) -> Sender:
        if not document.is_mail:
            return Sender()
        who = identity(document)
        hashes, passed = keys(who), self._has_passed(who)
        check = check_of(who.authentication, passed, who.authentication.failed)
        author = self._record(hashes[AUTHOR], check)
        domain = self._record(hashes[DOMAIN], check)
        found = self._users_word(document, who, author, passed)
        familiar = bool(found or author.wanted or domain.wanted)
        if not passed and (forged := self._forgery(who, hashes, domain, familiar)):
            found.pop(reasons.ALLOWED, None)
            found.pop(reasons.CORRESPONDENT, None)
            found[reasons.FORGED] = forged
        popular = not who.is_free_mail and is_popular(who.domain)
        if not (familiar or popular) and (sentence := self._lookalike(who, hashes)):
            found[reasons.LOOKALIKE] = sentence
        # Newsletters track their links and firms send web pages, so a known sender may do those.
        known = familiar or (popular and passed) or self._record(hashes[LIST]).wanted
        found |= _lures(document, who, bool(known) and reasons.FORGED not in found)
        if GTUBE in document.text:
            found[reasons.GTUBE] = "It holds GTUBE, the test text for spam filters."
        is_service = _is_service(who, popular)
        if author.reported >= ENOUGH_REPORTS and author.junk > 2 * author.wanted and not is_service:
            found[reasons.REPORTED] = f"You have reported {who.address} {author.reported} times."
        counted = author if author is not UNKNOWN or not passed else domain
        wanted = 0 if reasons.FORGED in found else counted.wanted
        if wanted and not passed and self._is_own(who):
            wanted = 0
        host = who.address.rpartition("@")[2]
        links = {registrable(host) for host, _ in document.links}
        reputation = Reputation(
            popular and passed,
            bool(links) and who.domain not in links and not any(map(is_popular, links)),
            not (familiar or popular or who.is_free_mail)
            and bool(deception.brand_in_name(who.name, host)),
            reasons.has_warning(found),
        )
        route = self._record(hashes[LIST] or hashes[ADDRESS])
        is_form = is_service and (passed or not popular)  # Spam forges popular services.
        shares_route = who.is_relay or route.junk > (0 if is_form else author.junk)
        is_signed = passed and links <= {who.domain}
        return Sender(reputation, wanted, counted.junk, is_service, shares_route, is_signed, found)

    def _record(self, key: int, check: int = FAILED) -> Record:
        if not key:
            return UNKNOWN
        found = self._known.get(key + check) or record(self._histories, key, check)
        if found is not UNKNOWN:
            self._known[key + check] = found  # A key's last three bits are free.
        return found

    def _has_passed(self, who: Identity) -> bool:
        checked = who.authentication
        if not checked.passes or self._sites is None:
            return bool(checked.passes) and checked.is_inbound
        return any(site_key(checked.site, method) in self._sites for method in checked.passes)

    def _was_checked(self, who: Identity) -> bool:
        site, sites = who.authentication.site, self._sites or ()
        return any(site_key(site, check.method) in sites for check in who.authentication.checks)

    def _users_word(
        self, document: Document, who: Identity, author: Record, passed: bool
    ) -> dict[str, str]:
        """Return the reason that a rule, the user's own mail or a rescue gives."""
        for contacts in self._rules:
            if name := contacts.rule(who.address):
                code = reasons.ALLOWED if contacts.rules[name] else reasons.BLOCKED
                return {code: f"You have {code} {name}."}
        if not (self._sent or author.rescued) or (not passed and self._is_own(who)):
            return {}
        if any(self._has_used(MESSAGE_ID, id) for id in answered(document)):
            sentence = "It replies to a message of yours."
        elif not who.is_relay and self._has_used(ADDRESS, who.address):
            sentence = f"You have written to {who.address}."
        elif author.rescued and not author.reported:
            sentence = f"You have taught mail from {who.address} as wanted."
        else:
            return {}
        return {reasons.CORRESPONDENT: sentence}

    def _forgery(
        self, who: Identity, hashes: Sequence[int], domain: Record, familiar: bool
    ) -> str | None:
        """Say why a message that has not passed is not from whom it claims."""
        checked = who.authentication
        if not (checked.failed or self._sites):
            return None
        address = self._record(hashes[ADDRESS])
        kept = address if address.wanted else domain
        if 2 * kept.failed > kept.wanted or self._is_forwarded(who, hashes):
            return None  # Some senders fail every time, and their kept mail shows that.
        if checked.refused or (checked.failed and (familiar or is_popular(who.domain))):
            return f"It claims to be from {who.address}, but fails authentication."
        if not self._sites or checked.postponed:
            return None
        # Honest mail now and then goes unsigned, but it never avoids the site's check.
        is_habit = kept.wanted >= ALWAYS
        expects_check = 2 * kept.passed > kept.wanted or (is_habit and not kept.unchecked)
        avoided = expects_check and not self._was_checked(who)
        if avoided or (is_habit and kept.passed == kept.wanted):
            return f"Mail from {who.address} usually passes authentication, and this does not."
        return None

    def _is_forwarded(self, who: Identity, hashes: Sequence[int]) -> bool:
        """Tell whether a list or a forwarder that the user keeps mail from has passed it on."""
        if not who.forwarder or who.forwarder == who.domain:
            return False
        if self._sites and not self._was_checked(who):
            return False
        ways = hashes[FORWARDER], hashed(DOMAIN, who.forwarder)
        return sum(self._record(key).wanted for key in ways) >= FORWARDER_EXAMPLES

    def _lookalike(self, who: Identity, hashes: Sequence[int]) -> str | None:
        """Say how a sender who is new, and not popular, poses as one who is known or popular."""
        host, known = who.address.rpartition("@")[2], [h.lookalikes for h in self._histories]
        if not who.is_free_mail:
            imitated = (some.imitated(host) for some in known)
            if real := next(filter(None, imitated), None) or deception.imitated_site(host):
                return f"Its domain, {host[-100:]}, looks like {real}."
        for named in deception.domains_in_name(who):
            if is_popular(named) or self._record(hashed(DOMAIN, named)).wanted:
                return f"Its sender's name says {named}, but it is from {who.address}."
        # People change their address, and then go on with their threads.
        in_thread = who.authentication.passes and b"in-reply-to" in who.fields and not who.reply_to
        if who.is_relay or in_thread or not who.name:
            return None
        # A first name alone is nobody's. A domain's name counts if its own mail goes by that.
        words = [word for word in map(plain_name, who.name.split()[:4]) if word]
        names = [w for k in known for w in words if deception.skeleton(w) in k.by_name]
        for key in [hashes[NAME]] * (len(words) > 1) + [hashed(NAME, name) for name in names]:
            if self._record(key).wanted >= KNOWN_EXAMPLES:
                return f"You know the name {who.name[:60]}, but not from {who.address}."
        return None

    def _is_own(self, who: Identity) -> bool:
        """Spam often bears its recipient's own address. Without sent mail, ``To`` must tell."""
        if self._sent:
            return self._has_used(OWN_ADDRESS, who.address)
        to = who.fields.get(b"to", b"")
        return who.address.encode() in to.lower() and first_address(to).address == who.address

    def _has_used(self, kind: int, text: str) -> bool:
        return any(contacts.has_used(kind, text) for contacts in self._sent)


def _lures(document: Document, who: Identity, known: bool) -> dict[str, str]:
    found = {}
    for attachment in document.attachments:
        if (kind := deception.disguise(attachment)) and (kind != "a web page" or not known):
            name = attachment.partition(" ")[2][:60]
            found[reasons.DANGEROUS_ATTACHMENT] = f"Its attachment {name} is {kind}."
    if not known and (link := deception.deceptive_link(document.links, who)):
        found[reasons.DECEPTIVE_LINK] = f"A link that reads {link[1]} leads to {link[0]}."
    return found


def _is_service(who: Identity, popular: bool) -> bool:
    """Tell whether a form or a service may be writing for anyone, with no sign of for whom."""
    if who.reply_to or who.is_relay or b"list-unsubscribe" in who.fields:
        return False
    return who.is_robot or popular or bool(_DESK.match(who.address))
