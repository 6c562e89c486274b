"""A document as JSON: nothing folded, nothing rounded."""

import json

from adkprof.analysis.documents.common import Document


def render_json(document: Document) -> str:
    # ASCII only, so that strangers' control codes stay escaped when it is printed.
    return json.dumps(document.model_dump(mode="json"), indent=2) + "\n"
