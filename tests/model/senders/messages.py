"""Messages from given senders, and what a model makes of them."""

RECEIPT = (
    "Thank you for your order {n}. Your parcel of garden tools leaves our Hereford warehouse "
    "tomorrow, and the courier will ring before noon. Keep this receipt for the warranty."
)

PRIZE = (
    "YOU HAVE WON $1,000,000!!! Click here now to claim your FREE prize. Act now, limited offer!"
)

NOTE = "Are we still meeting on Monday? I will bring the notes and the agenda."

SHOP, FRIEND = "Greenspade <orders@greenspade.example>", "Ines Varga <ines@gmail.com>"


def mail(sender, text, result="pass", server="mx.home.example", fields="", subject="Hello"):
    domain = sender.rpartition("@")[2].strip(">")
    checks = f"Authentication-Results: {server}; dmarc={result} header.from={domain}\n"
    head = f"{checks if result else ''}From: {sender}\nTo: me@home.example\nSubject: {subject}"
    return f"{head}\n{fields}\n{text}\n".encode()


def verdict(model, message):
    return model.classify_one(message).verdict


def reasons(model, message):
    return model.classify_one(message).reasons
