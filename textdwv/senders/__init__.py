"""Who a message is from: addresses, authentication, reputation, history and deception."""
