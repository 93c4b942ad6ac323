"""Speak to a running ``serve``."""

import re
import socket
import subprocess


def few_files(count):
    """Return the statements that let a server open only so many."""
    return f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({count}, {count}))"


def request(message, command="CHECK", fields="", version="1.5"):
    head = f"{command} SPAMC/{version}\r\n{fields}Content-length: {len(message)}\r\n\r\n"
    return head.encode() + message


class Running:
    def __init__(self, process, path, program):
        self.process, self.path, self._program = process, path, program
        assert "Listening on" in (line := process.stderr.readline()), line

    def kill(self):
        """Its workers follow, and its log ends when the last one has."""
        self.process.kill()
        self.process.stderr.read()
        self.process.wait()

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(self.path))
        connection.settimeout(30)
        return connection

    def ask(self, data, end=False):
        with self.connect() as connection:
            connection.sendall(data)
            if end:
                connection.shutdown(socket.SHUT_WR)
            return connection.makefile("rb").read()

    def is_spam(self, message):
        return {b"True": True, b"False": False}[self.ask(request(message)).split()[4]]

    def spamc(self, message, *options):
        command = [self._program("spamc"), "-x", "-s", "9999999", "-U", self.path, *options]
        result = subprocess.run(command, input=message, capture_output=True, timeout=30)
        return result.returncode, result.stdout

    def megabytes(self, name="VmRSS"):
        with open(f"/proc/{self.process.pid}/status") as status:
            return int(re.search(rf"{name}:\s*(\d+)", status.read())[1]) / 1024
