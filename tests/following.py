"""Doing what `check` prints, as a user would."""

import os
import shutil

from builders import adopt, cli, run_fix, words_of

COPY = ".copy"


def printed_commands(line):
    lines = (text.strip() for text in cli(line).output.splitlines())
    return [words_of(text)[1:] for text in lines if text.startswith("maskconv ")]


def follow_all(line):
    """Run every printed command, and go on with the last `fix`'s copy. Returns what it changed."""
    changed = []
    for words in printed_commands(line):
        assert words[0] == "fix", words
        out = words[words.index("-o") + 1]
        assert not os.path.lexists(out)
        changed = run_fix(words)
        # Where the working folder itself is checked, the next command would find this copy.
        shutil.rmtree(COPY, ignore_errors=True)
        shutil.move(out, COPY)
    return adopt(words, COPY, changed) if changed else []
