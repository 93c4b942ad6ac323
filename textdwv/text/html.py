"""HTML to the text that a reader sees."""


def visible_text(html: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(html)
    tree.strip_tags(["script", "style", "head"])
    return " ".join(tree.text(separator=" ").split())
