"""Writes a large ARPA model: every n-gram of a random text with Zipf word frequencies."""

from pathlib import Path

import numpy as np

WORDS = 200_000
ORDER = 4
SENTENCES = 8000


def write_model(path: Path, tokens: int, *, shuffled: bool) -> tuple[int, list[str]]:
    """Writes the n-grams of `tokens` words, sorted or shuffled. Returns their number, and some sentences."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("A"), ord("Z") + 1, (2 * WORDS, 12), dtype=np.uint8)
    lengths = rng.integers(3, 13, 2 * WORDS)
    spellings = dict.fromkeys(bytes(row[:n]).decode() for row, n in zip(letters, lengths, strict=True))
    words = np.array(["<unk>", "<s>", "</s>", *list(spellings)[:WORDS]], dtype=object)
    frequency = 1 / np.arange(1, WORDS + 1)
    text = 3 + rng.choice(WORDS, tokens, p=frequency / frequency.sum())

    sections = [np.arange(len(words))[:, None]]
    ranks = text
    for order in range(2, ORDER + 1):
        keys = ranks[:-1] * len(words) + text[order - 1 :]
        _, starts, ranks = np.unique(keys, return_index=True, return_inverse=True)
        sections.append(text[starts[:, None] + np.arange(order)])

    with path.open("w") as file:
        file.write("\\data\\\n")
        file.writelines(f"ngram {rows.shape[1]}={len(rows)}\n" for rows in sections)
        for rows in sections:
            file.write(f"\n\\{rows.shape[1]}-grams:\n")
            listed = rng.permutation(rows) if shuffled else rows
            columns = [
                map("{:.6f}".format, rng.uniform(-6, -0.1, len(rows)).tolist()),
                map(" ".join, zip(*words[listed.T].tolist(), strict=True)),
            ]
            if rows.shape[1] < ORDER:
                columns.append(map("{:.6f}".format, rng.uniform(-1, 0, len(rows)).tolist()))
            file.writelines("\t".join(fields) + "\n" for fields in zip(*columns, strict=True))
        file.write("\n\\end\\\n")
    # Two distant runs of the text, so that a sentence both matches long n-grams and backs off.
    starts = rng.integers(0, tokens - 6, (SENTENCES, 2, 1))
    sentences = [" ".join(words[text[(pair + np.arange(6)).ravel()]]) for pair in starts]
    return sum(len(rows) for rows in sections), sentences
