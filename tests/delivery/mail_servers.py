"""A private Dovecot that takes deliveries, and a Postfix that can deliver only to it."""

import os
import re
import shutil
import smtplib
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.conftest import unavailable
from tests.dovecot_server import PASSWORD, Dovecot

LMTP = "/usr/lib/dovecot/lmtp"
DOVECOT = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
protocols = imap lmtp
listen = 127.0.0.1
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_uid = {user}
mail_gid = {group}
mail_fsync = never
postmaster_address = postmaster@example.org
hostname = example.org
service anvil {{
  chroot =
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox {bin} {{
    special_use = \\Trash
  }}
}}
"""
BY_VERSION = {
    "2.3": """
ssl_cert = <{root}/cert.pem
ssl_key = <{root}/key.pem
mail_home = {root}/home/%n
mail_location = maildir:~/Maildir
auth_username_format = %Ln
passdb {{
  driver = passwd-file
  args = {root}/passwords
}}
userdb {{
  driver = static
}}
""",
    "2.4": """dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
ssl_server_cert_file = {root}/cert.pem
ssl_server_key_file = {root}/key.pem
mail_home = {root}/home/%{{user}}
mail_driver = maildir
mail_path = ~/Maildir
auth_username_format = %{{user | username | lower}}
passdb passwd-file {{
  passwd_file_path = {root}/passwords
}}
userdb static {{
}}
sieve_script personal {{
  path = ~/.dovecot.sieve
}}
""",
}
POSTFIX = """
compatibility_level = 3.6
queue_directory = {root}/queue
data_directory = {root}/postfix
maillog_file = {root}/postfix.log
maillog_file_prefixes = {root}
myhostname = mx.example.org
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
mydestination =
alias_maps =
local_header_rewrite_clients =
default_transport = error
relay_transport = error
virtual_mailbox_domains = example.org
virtual_transport = lmtp:unix:{root}/run/lmtp
"""
# There is no SMTP client among these.
SERVICES = """
127.0.0.1:{port} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
proxymap unix - - n - - proxymap
anvil unix - - n - 1 anvil
error unix - - n - - error
lmtp unix - - n - - lmtp
postlog unix-dgram n - n - 1 postlogd
"""
EXIM = """
primary_hostname = mx.example.org
spool_directory = {root}/spool
log_file_path = {root}/spool/%s.log
keep_environment =
tls_advertise_hosts =
acl_smtp_rcpt = accept
acl_smtp_data = data
begin acl
data:
{acl}
accept
begin routers
users:
  driver = accept
  local_parts = ann
  transport = maildir
begin transports
maildir:
  driver = appendfile
  directory = {root}/mail
  maildir_format
  user = nobody
{transport}
"""


def send(client, message, user):
    with client:
        client.sock.settimeout(60)
        client.sendmail("a@example.net", f"{user}@example.org", message.replace(b"\n", b"\r\n"))


class MailServer(Dovecot):
    """A version that is not installed comes from the Debian 13 in $TEXTDWV_TEST_DEBIAN13."""

    bin = "Wheelie"  # Only its flag says that it is the trash.

    def __init__(self, version, root, program, until):
        self._version, self._prefix, self._inside = version, [], None
        self._find, self._wait = program, until
        if not subprocess.check_output([program("dovecot"), "--version"], text=True).startswith(
            version
        ):
            system = os.environ.get("TEXTDWV_TEST_DEBIAN13")
            if version != "2.4" or not system or os.geteuid():
                unavailable(f"needs Dovecot {version}, or root and $TEXTDWV_TEST_DEBIAN13")
            # With a link left in its place, the directory has one path inside and outside.
            self._prefix, self._inside = [program("chroot"), system], Path(f"{system}{root}")
            shutil.move(root, self._inside)
            root.symlink_to(self._inside)
        elif not os.path.exists(LMTP):
            unavailable(f"needs {LMTP}, from Debian's dovecot-lmtpd")
        super().__init__(root, program, until)
        (root / "passwords").write_text(f"ann:{{PLAIN}}{PASSWORD}\nbob:{{PLAIN}}{PASSWORD}\n")

    def _command(self, name):
        return [*self._prefix, self._find(name), "-c", self.config]

    def start(self, settings=""):
        base = (BY_VERSION[self._version] + DOVECOT).format(**vars(self), bin=self.bin)
        self.config.write_text(base + settings)
        self.process = subprocess.Popen([*self._command("dovecot"), "-F"], start_new_session=True)
        self._wait(lambda: is_up(self.process, self.port))

    def close(self):
        self.stop()
        if self._inside:
            shutil.rmtree(self._inside)
            self.root.unlink()
            self.root.mkdir()

    def run(self, name, *arguments):
        return subprocess.check_output([*self._command(name), *arguments], text=True)

    def deliver(self, message, user="ann"):
        send(smtplib.LMTP(str(self.root / "run/lmtp"), local_hostname="test"), message, user)

    def set_rules(self, rules):
        (self.root / "home/ann/.dovecot.sieve").write_text(rules)

    def complaints(self):
        return re.findall(r".*\b(?:Warning|Error|Fatal|Panic):.*", self.log)


def is_up(process, port):
    assert process.poll() is None
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


class Postfix(ExitStack):
    def __init__(self, dovecot, settings, milter_options, program, until):
        super().__init__()
        if os.geteuid():
            unavailable("Postfix needs root")
        self._root, self._until = (root := dovecot.root), until
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        (root / "main.cf").write_text(POSTFIX.format(root=root) + settings)
        (root / "master.cf").write_text(SERVICES.format(port=self._port))
        (root / "postfix.log").touch()
        (root / "queue/spamass").mkdir(parents=True)
        subprocess.run([program("postfix"), "-c", root, "check"], check=True)
        self._milter_socket = root / "queue/spamass/spamass.sock"
        self._milter_command = [
            program("spamass-milter"),
            "-p",
            self._milter_socket,
            *milter_options,
        ]
        self._master_command = [program("/usr/lib/postfix/sbin/master"), "-c", root, "-d"]

    def __enter__(self):
        with ExitStack() as stack:
            self._milter = subprocess.Popen(self._milter_command)
            stack.callback(self.stop_milter)
            self._until(self._milter_socket.exists)
            shutil.chown(self._milter_socket, "postfix", "postfix")  # As Debian's script does.
            # On SIGTERM the master ends its whole process group, so it gets one of its own.
            master = stack.enter_context(
                subprocess.Popen(self._master_command, start_new_session=True)
            )
            stack.callback(master.terminate)
            self._until(lambda: is_up(master, self._port))
            self.push(stack.pop_all())
        return self

    def stop_milter(self):
        self._milter.kill()
        self._milter.wait()

    def _delivered(self):
        return (self._root / "postfix.log").read_text().count("status=sent")

    def deliver(self, message):
        before = self._delivered()
        send(
            smtplib.SMTP("127.0.0.1", self._port, local_hostname="mail.example.net"), message, "ann"
        )
        self._until(lambda: self._delivered() > before)
