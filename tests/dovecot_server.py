"""A real Dovecot, on loopback and with files of its own."""

import grp
import os
import pwd
import shutil
import signal
import socket
import ssl
import subprocess
from contextlib import suppress

from imapclient import IMAPClient

PASSWORD = 'pä"ss w0rd'

DOVECOT = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
protocols = imap
listen = 127.0.0.1
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
ssl_cert = <{root}/cert.pem
ssl_key = <{root}/key.pem
auth_failure_delay = 0
mail_location = maildir:{root}/home/%u/Maildir
mail_fsync = never
postmaster_address = postmaster@example.org
passdb {{
  driver = passwd-file
  args = {root}/passwords
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={root}/home/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {plain_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
protocol lda {{
  mail_plugins = sieve
}}
namespace inbox {{
  inbox = yes
}}
"""


class Dovecot:
    password = PASSWORD

    def __init__(self, root, program, until):
        self.root, self._program, self._until = root, program, until
        account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self.user, self.group = account.pw_name, grp.getgrgid(account.pw_gid).gr_name
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"imaps://ann@127.0.0.1:{self.port}"
        self.plain_port = 0
        self.config, self.maildir = root / "dovecot.conf", root / "home/ann/Maildir"
        self.process = None
        (root / "passwords").write_text(f"ann:{{PLAIN}}{PASSWORD}\n")
        (root / "log").touch()
        (root / "home").mkdir()
        for name in ("home", "log"):
            shutil.chown(root / name, self.user, self.group)
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        request += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
        subprocess.run(
            [program("openssl"), *request.split()], cwd=root, check=True, capture_output=True
        )

    def listen_for_starttls(self):
        """Open a second port from the next start on, and return its address."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.plain_port = probe.getsockname()[1]
        return f"imap://ann@127.0.0.1:{self.plain_port}"

    def start(self, settings=""):
        if self.process:  # Only an orderly end is sure to free the ports.
            self.process.terminate()
            self.process.wait()
        self.config.write_text(DOVECOT.format(**vars(self)) + settings)
        command = [self._program("dovecot"), "-F", "-c", self.config]
        self.process = subprocess.Popen(command, start_new_session=True)
        self._until(self._is_up)
        return self

    def _is_up(self):
        assert self.process.poll() is None, self.log
        port = self.plain_port or self.port
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    def stop(self):
        """An orderly end would take a second."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    @property
    def log(self):
        return (self.root / "log").read_text()

    def connect(self):
        context = ssl.create_default_context(cafile=self.root / "cert.pem")
        client = IMAPClient("127.0.0.1", self.port, ssl_context=context, timeout=30)
        client.plain_login("ann", PASSWORD)
        return client

    def doveadm(self, *arguments):
        command = [self._program("doveadm"), "-c", self.config, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout
