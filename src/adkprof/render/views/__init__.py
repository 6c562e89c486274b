"""One module per kind of document, whose `blocks(document, *, unfold)` lays it out."""
