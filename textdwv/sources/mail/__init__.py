"""Mailboxes on disk and over IMAP, and the roles of their folders."""
