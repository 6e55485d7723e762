"""Definitions of nouns from WordNet 3.0, each labelled with its lexicographers' category.

WordNet is by George A. Miller and colleagues, copyright 2006 Princeton University, under the
WordNet 3.0 licence. Install it with `apt install wordnet-base`, or unpack it from
https://wordnet.princeton.edu and set WNSEARCHDIR to its folder `dict`.
"""

import os
from pathlib import Path

# The numbers of the lexicographer files noun.animal and so on; see `man lexnames`.
CATEGORIES = {"05": "animal", "06": "artifact", "18": "person", "20": "plant"}


def definitions():
    """38,213 of them, from 7,509 to 11,587 for each category."""
    file = Path(os.environ.get("WNSEARCHDIR", "/usr/share/wordnet"), "data.noun")
    if not file.is_file():
        raise FileNotFoundError(f"there is no {file}; apt install wordnet-base, or set WNSEARCHDIR")
    texts, labels = [], []
    for line in file.read_text("ascii").splitlines():
        fields, _, gloss = line.partition(" | ")
        if gloss and (category := CATEGORIES.get(fields.split()[1])):
            texts.append(gloss.partition('; "')[0].strip())  # without the examples of its use
            labels.append(category)
    return {"x": texts, "y": labels}
