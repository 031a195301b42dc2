"""Writes the task of six classes in docs/results.md: WordNet's definitions of nouns, each with its category.

    python scripts/noun_classes.py FOLDER    writes nouns.csv and nouns-test.csv

It needs WordNet 3.0 (Princeton University), from Debian's package wordnet-base.
"""

import csv
import random
import sys
from pathlib import Path

# By the number of the lexicographer's file. WordNet calls the last two "location" and "artifact".
CLASSES = {"05": "animal", "20": "plant", "13": "food", "18": "person", "15": "place", "06": "tool"}


def main() -> None:
    definitions: dict[str, set[str]] = {name: set() for name in CLASSES.values()}
    for line in Path("/usr/share/wordnet/data.noun").read_text().splitlines():
        if line.startswith(" "):  # the licence
            continue
        category, definition = line.split()[1], line.split("|")[1].split(";")[0].strip()
        if category in CLASSES and 3 <= len(definition.split()) <= 16:
            definitions[CLASSES[category]].add(definition)
    rng = random.Random(1)
    rows = [(text, name) for name, texts in definitions.items() for text in rng.sample(sorted(texts), 900)]
    rng.shuffle(rows)
    for name, part in ("nouns.csv", rows[:4500]), ("nouns-test.csv", rows[4500:]):
        with (Path(sys.argv[1]) / name).open("w", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *part])


if __name__ == "__main__":
    main()
