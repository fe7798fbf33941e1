"""Adding, updating and deleting. Every change goes through `transaction.Writer`."""
