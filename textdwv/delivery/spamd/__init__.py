"""The server for spamc, Exim and other spamd clients."""
