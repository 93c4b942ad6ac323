"""Entry point for ``python -m textdwv``."""

from textdwv.cli import main

if __name__ == "__main__":
    main()
