"""The HTTP applications: the review page and the JSON API. They need the ``web`` extra."""
