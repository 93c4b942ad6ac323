"""Acting on live mail: header stamping, spamd and sorting."""
