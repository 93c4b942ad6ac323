"""Ways to reach and log in to an IMAP server, against Dovecot."""

import base64
import hmac
import json
import subprocess
import time

import pytest
from imapclient import IMAPClient

from textdwv import InputError, read

KEY = b"a key for tests"
OAUTH = """
auth_mechanisms = {mechanisms}
passdb {{
  driver = oauth2
  mechanisms = xoauth2 oauthbearer
  args = {root}/oauth.conf
}}
"""


def token(seconds):
    """Return a JSON Web Token for ann that expires so many seconds from now."""

    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    now = int(time.time())
    parts = {"alg": "HS256", "typ": "JWT"}, {"sub": "ann", "iat": now - 999, "exp": now + seconds}
    signed = b".".join(encoded(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encoded(hmac.digest(KEY, signed, "sha256"))).decode()


@pytest.fixture
def oauth(dovecot):
    """Return Dovecot's settings for checking tokens under some mechanisms."""
    keys = dovecot.root / "keys"
    (keys / "default/HS256").mkdir(parents=True)
    (keys / "default/HS256/default").write_bytes(base64.b64encode(KEY))
    (dovecot.root / "oauth.conf").write_text(
        "introspection_mode = local\nusername_attribute = sub\n"
        f"local_validation_key_dict = fs:posix:prefix={keys}/\n"
    )
    return lambda mechanisms: OAUTH.format(mechanisms=mechanisms, root=dovecot.root)


def subjects(url, **options):
    return [document.subject for document in read(url, **options)]


@pytest.mark.parametrize("mechanism", ["xoauth2", "oauthbearer"])
def test_a_token_logs_in(imap_user, oauth, mail, cli, monkeypatch, mechanism):
    user = imap_user(oauth(f"plain {mechanism}"))
    user.add("INBOX", mail("ham", "hello"))
    assert "hello" in cli("show", user.name, "--token-command", f"echo {token(60)}").stdout
    assert f"method={mechanism.upper()}" in user.server.log
    monkeypatch.setenv("TEXTDWV_IMAP_TOKEN_COMMAND", f"echo {(expired := token(-60))}")
    with pytest.raises(InputError, match="token has expired") as refusal:
        subjects(user.name)
    assert expired not in str(refusal.value)


def test_the_wrong_kind_of_secret_is_named(dovecot, oauth):
    with pytest.raises(InputError, match="offers no OAuth"):
        subjects(dovecot.start().url, token_command="echo token")
    with pytest.raises(InputError, match="only OAuth: give --token-command"):
        subjects(dovecot.start(oauth("xoauth2")).url)


@pytest.mark.slow
def test_a_token_that_expires_during_a_watch(imap_user, oauth, start, model, mail, until, tmp_path):
    user, file = imap_user(oauth("plain xoauth2")), tmp_path / "token"
    file.write_text(token(3600))
    watcher = start("sort", user.name, "--apply", "--watch", "--token-command", f"cat {file}")
    assert "Moved nothing" in watcher.stderr.readline()
    file.write_text(token(-1))
    user.server.doveadm("kick", "ann")  # As a provider does when a session's token runs out.
    assert "No connection" in watcher.stderr.readline()
    assert "token has expired" in watcher.stderr.readline()
    file.write_text(token(3600))
    user.client = user.server.connect()
    user.add("INBOX", mail("spam", "new"))
    until(lambda: user.where("new") == ["Junk"], 60)


def test_starttls_is_required_and_verified(dovecot, imap_user, sort, mail, monkeypatch):
    url = dovecot.listen_for_starttls()
    user = imap_user()
    user.add("INBOX", mail("spam", "spam"))
    user.name = url
    assert sort(user, "--apply") == [("move", "spam", "Junk")]
    logins = [line for line in dovecot.log.splitlines() if "Login:" in line]
    assert len(logins) == 2 and all(", TLS," in line for line in logins)
    with pytest.raises(InputError, match="write imap://"):
        subjects(url.replace("imap:", "imaps:"))
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(InputError, match="is not trusted"):
        subjects(url)
    dovecot.start("ssl = no\ndisable_plaintext_auth = no\n")
    with pytest.raises(InputError, match="offers no STARTTLS"):
        subjects(url)
    assert dovecot.log.count("Login:") == 2


def test_one_given_certificate_is_trusted(dovecot, program, monkeypatch):
    def openssl(words):
        command = [program("openssl"), *words.split()]
        subprocess.run(command, cwd=dovecot.root, check=True, capture_output=True)

    # The authority has no key usage, which Python 3.13 and later would refuse.
    new = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for name in ("ca", "other"):
        openssl(f"req -x509 {new} -subj /CN={name} -keyout {name}.key -out {name}.pem")
    openssl(
        f"req -x509 {new} -subj /CN=server -addext subjectAltName=IP:127.0.0.1 "
        "-addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key -keyout key.pem -out cert.pem"
    )
    monkeypatch.delenv("SSL_CERT_FILE")
    starttls, url = dovecot.listen_for_starttls(), dovecot.start().url
    ca, own, other = (str(dovecot.root / f"{name}.pem") for name in ("ca", "cert", "other"))
    renamed = url.replace("127.0.0.1", "localhost")
    for address, certificate in [(url, ca), (starttls, ca), (url, own), (renamed, own)]:
        assert subjects(address, certificate=certificate) == []
    for address, certificate in [(url, other), (renamed, other), (renamed, ca)]:
        with pytest.raises(InputError, match="is not trusted"):
            subjects(address, certificate=certificate)
    assert dovecot.log.count("Login:") == 4
    for unreadable in ("none.pem", "passwords"):
        with pytest.raises(InputError, match="Give a PEM file"):
            subjects(url, certificate=str(dovecot.root / unreadable))


@pytest.mark.parametrize(("password", "command"), [('a"b\\ c', "login"), ("pä", "plain_login")])
def test_login_is_used_where_it_can_carry_the_password(dovecot, monkeypatch, password, command):
    """iCloud offers AUTH=PLAIN, and refuses it."""
    (dovecot.root / "passwords").write_text(f"ann:{{PLAIN}}{password}\n")
    monkeypatch.setenv("TEXTDWV_IMAP_PASSWORD", password)
    monkeypatch.delattr(IMAPClient, "login" if command == "plain_login" else "plain_login")
    assert subjects(dovecot.start().url) == []


def test_the_client_names_itself(dovecot, until):
    subjects(dovecot.start("imap_id_log = *\n").url)
    until(lambda: "name=textdwv" in dovecot.log)
