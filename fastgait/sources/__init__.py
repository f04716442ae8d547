"""Find labelled sequences in folders, archives and videos, and decode them."""
