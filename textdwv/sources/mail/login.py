"""A verified connection to an IMAP server, logged in with a password or an OAuth token."""

import os
import re
import ssl
import subprocess
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from getpass import getpass

from imapclient import IMAPClient
from imapclient.exceptions import (
    IMAPClientAbortError,
    IMAPClientError,
    IMAPClientReadOnlyError,
    LoginError,
)

from textdwv.errors import InputError
from textdwv.sources.mail.address import PASSWORD, Address, Throttled, Unavailable
from textdwv.sources.options import ReadOptions

PASSWORD_COMMAND = "TEXTDWV_IMAP_PASSWORD_COMMAND"
TOKEN_COMMAND = "TEXTDWV_IMAP_TOKEN_COMMAND"
CERTIFICATE = "TEXTDWV_IMAP_CERTIFICATE"
TIMEOUT_SECONDS = 60

_NAME_MISMATCH = (62, 64)  # OpenSSL's codes, for a host's name and for its IP address.
_ONLY_OAUTH = "It takes no password, only OAuth: give --token-command."
_NO_RIGHTS = "Ask its administrator for the right to change the folder."
_PASSWORD_REMEDIES = {  # By the end of the host's name.
    r"office365\.com|outlook\.com": _ONLY_OAUTH,
    r"gmail\.com|googlemail\.com": "Gmail needs an app password.",
    r"me\.com|icloud\.com": "iCloud needs an app-specific password.",
    r"yahoo\.com|aol\.com|fastmail\.com": "This provider needs an app password.",
    r"163\.com|126\.com|qq\.com": "Turn on IMAP in the webmail, and give its authorisation code.",
    r"gmx\.\w+|web\.de": "Check the password, and turn on IMAP in the webmail's settings.",
    r"localhost|127\.0\.0\.1": "Check the password; Proton Bridge has an app password of its own.",
    r".*": "Check the password; many providers need an app password.",
}
_REMEDIES = {  # By what the server says. The codes in brackets are those of RFC 5530.
    "[UNAVAILABLE]": "The server is out of order. Try again later.",
    "[NOPERM]": _NO_RIGHTS,
    "[INUSE]": "The account is busy. Try again later.",
    "[LIMIT]": "Close another mail program, or try again later.",
    "Too many simultaneous connections": "Close another mail program, or try again later.",
    "[OVERQUOTA]": "The account is full. Delete some mail, or try again later.",
    "authenticated but not connected": "Turn on IMAP for this mailbox, and check the user's name.",
    "Unsafe Login": "Turn on IMAP in the webmail, and give its authorisation code.",
}
# Gmail's refusal. Where mail is being stored, [OVERQUOTA] alone means a full account.
_THROTTLED = re.compile(r"(?i)bandwidth limit|\[THROTTLED\]")
_ATOM = re.compile(r"[\w.@+=/!#$&'-]+", re.ASCII)


class Login:
    """A password is asked for once. A token expires, so it is asked for at each connection."""

    def __init__(self, address: Address, options: ReadOptions) -> None:
        self.address = address
        self._certificate = options.certificate or os.environ.get(CERTIFICATE)
        self._context = _context(self._certificate)
        self._token_command = options.token_command
        if not options.token_command and not options.password_command:
            self._token_command = os.environ.get(TOKEN_COMMAND)
        self._secret = "" if self._token_command else _password(address, options.password_command)

    def connect(self) -> IMAPClient:
        if self._token_command:
            self._secret = _first_line(self._token_command, "token").strip()
        with self.talking("log in"):
            client = self._secured()
            client.normalise_times = False
            self._authenticate(client)
            if client.has_capability("ID"):  # 163.com opens no folder without it.
                with suppress(IMAPClientError):
                    client.id_({"name": "textdwv"})
            if client.has_capability("CONDSTORE"):  # A folder then says when a flag last changed.
                with suppress(IMAPClientError):
                    client.enable("CONDSTORE")
        return client

    @contextmanager
    def talking(self, action: str, stores: bool = False) -> Iterator[None]:
        """Turn every failure of the server or the network into one line."""
        host = self.address.host
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            raise Unavailable(
                f"The certificate of {host} is not trusted: {error.verify_message}. If the server "
                "is your own or Proton Bridge, give its certificate with --certificate."
            ) from error
        except IMAPClientReadOnlyError:
            raise Unavailable(f"{host} will {action} only for reading. {_NO_RIGHTS}") from None
        except (OSError, IMAPClientAbortError) as error:
            self.check_throttling(error, stores)
            remedy = "Check the address and the network."
            if isinstance(error, ssl.SSLError) and self.address.scheme == "imaps":
                remedy = "If this port uses STARTTLS, write imap:// for imaps://."
            elif isinstance(error, TimeoutError) and self.address.scheme == "imap":
                remedy = "Check the network. If this port starts with TLS, write imaps://."
            said = self.said(error)
            raise Unavailable(f"No connection to {self.address}: {said}. {remedy}") from None
        except IMAPClientError as error:
            self.check_throttling(error, stores)
            said = self.said(error)
            remedy = _remedy(said) or "Check the account."
            raise Unavailable(f"{host} failed to {action}: {said}. {remedy}") from None

    def check_throttling(self, error: Exception, stores: bool = False) -> None:
        said = self.said(error)
        if _THROTTLED.search(said) or ("[OVERQUOTA]" in said and not stores):
            raise Throttled(
                f"{self.address.host} has stopped this account for too much traffic: {said}. "
                "Gmail allows 2,500 MB of downloads a day. Try again tomorrow."
            ) from None

    def said(self, error: Exception) -> str:
        """Return the server's words, less any secret that it has echoed."""
        words = re.sub(r"""^b(['"])(.*)\1$""", r"\2", str(error))
        return words.replace(self._secret or "\0", "…").rstrip(".")

    def _secured(self) -> IMAPClient:
        try:
            return self._encrypted(self._context)
        except ssl.SSLCertVerificationError as error:
            if not self._certificate or error.verify_code not in _NAME_MISMATCH:
                raise
            # If the server shows exactly the certificate that the user gave, any name will do.
            context = _context(self._certificate)
            context.check_hostname = False
            client = self._encrypted(context)
            shown = ssl.DER_cert_to_PEM_cert(client.socket().getpeercert(binary_form=True))
            with open(os.path.expanduser(self._certificate), "rb") as file:
                if b"".join(shown.encode().split()) not in b"".join(file.read().split()):
                    raise
            return client

    def _encrypted(self, context: ssl.SSLContext) -> IMAPClient:
        host, port, at_once = self.address.host, self.address.port, self.address.scheme == "imaps"
        client = IMAPClient(host, port, ssl=at_once, ssl_context=context, timeout=TIMEOUT_SECONDS)
        try:
            if not at_once:
                if not client.has_capability("STARTTLS"):
                    raise Unavailable(
                        f"{host} offers no STARTTLS, so the login would go unencrypted. "
                        "Write imaps:// for imap://."
                    )
                client.starttls(context)
        finally:
            weakref.finalize(client, client.socket().close)
        return client

    def _authenticate(self, client: IMAPClient) -> None:
        user, host, offers = self.address.user, self.address.host, client.has_capability
        oauth, plain = offers("AUTH=XOAUTH2") or offers("AUTH=OAUTHBEARER"), offers("AUTH=PLAIN")
        remedy = password_remedy(host, oauth)
        # iCloud offers PLAIN but takes only LOGIN, which can carry nothing but ASCII.
        fits_login = _ATOM.fullmatch(user) and self._secret.isascii() and self._secret.isprintable()
        needs_plain = offers("LOGINDISABLED") or not fits_login
        method = client.plain_login if plain and needs_plain else client.login
        if self._token_command:
            if not oauth:
                raise InputError(f"{host} offers no OAuth. Give a password, not a token command.")
            method = client.oauth2_login if offers("AUTH=XOAUTH2") else client.oauthbearer_login
            remedy = "The token has expired, or is not for this user's IMAP. Authorise it again."
        elif not plain and offers("LOGINDISABLED"):
            remedy = _ONLY_OAUTH if oauth else "Have it offer PLAIN or OAuth."
            raise InputError(f"{host} does not let {user} log in this way. {remedy}")
        try:
            method(user, self._secret)
        except (LoginError, UnicodeError) as error:
            if isinstance(error.__context__, IMAPClientAbortError):
                raise error.__context__ from None
            self.check_throttling(error)
            said = (
                "the password is not ASCII" if isinstance(error, UnicodeError) else self.said(error)
            )
            # Trying a wrong password again could lock the account.
            kind = Unavailable if self._token_command or _remedy(said) else InputError
            raise kind(
                f"{host} refused the login of {user}: {said}. {_remedy(said) or remedy}"
            ) from None


def password_remedy(host: str, offers_oauth: bool) -> str:
    """
    >>> password_remedy("outlook.office365.com", True)
    'It takes no password, only OAuth: give --token-command.'
    >>> password_remedy("imap.gmail.com", True)
    'Gmail needs an app password. For OAuth, give --token-command.'
    >>> password_remedy("imap.mail.me.com", False) != password_remedy("imap.acme.com", False)
    True
    """
    fitting = (r for end, r in _PASSWORD_REMEDIES.items() if re.search(rf"(^|\.)({end})$", host))
    remedy = next(fitting)
    if offers_oauth and remedy != _ONLY_OAUTH:
        return f"{remedy} For OAuth, give --token-command."
    return remedy


def _remedy(said: str) -> str | None:
    return next((remedy for words, remedy in _REMEDIES.items() if words in said), None)


def _context(certificate: str | None) -> ssl.SSLContext:
    if not certificate:
        return ssl.create_default_context()
    try:
        context = ssl.create_default_context(cafile=os.path.expanduser(certificate))
    except OSError as error:
        raise InputError(
            f"Cannot read a certificate from {certificate}: {error.strerror}. Give a PEM file."
        ) from error
    # Home-made authorities lack the extensions that Python 3.13 and later insist on.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _password(address: Address, command: str | None) -> str:
    """Take it from the command given, else from the environment, else from the terminal."""
    if not command and os.environ.get(PASSWORD):
        return os.environ[PASSWORD]
    if command := command or os.environ.get(PASSWORD_COMMAND):
        return _first_line(command, "password")
    if not sys.stdin.isatty():
        raise InputError(
            f"{address} needs a password. Set ${PASSWORD}, or give --password-command "
            "or, for OAuth, --token-command."
        )
    return _asked(address)


@cache  # One command may log in several times.
def _asked(address: Address) -> str:
    return getpass(f"Password for {address.user} at {address.host}: ")


def _first_line(command: str, secret: str) -> str:
    ended = subprocess.run(command, shell=True, stdout=subprocess.PIPE)
    line = os.fsdecode(ended.stdout).partition("\n")[0].removesuffix("\r")
    if ended.returncode or not line:  # A token helper fails so while the network is down.
        raise Unavailable(f"The {secret} command failed or printed nothing. Try it alone.")
    return line
