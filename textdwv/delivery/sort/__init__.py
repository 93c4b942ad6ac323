"""Filing the inbox of a Maildir or an IMAP account."""
