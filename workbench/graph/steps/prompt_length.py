"""How many tokens of a text belong to its prompt, as sentence-transformers counts them."""

from pathlib import Path

from workbench.graph.model.sentence_text import SentenceText, read_sentence_text
from workbench.graph.model.tokenizer import load_tokenizer


def prompt_length(folder: Path | None, name: str) -> int:
    """With the special tokens before the prompt, and without one that ends the text."""
    text = read_sentence_text(folder) or SentenceText()
    prompt = text.prompt(name)
    if not prompt:
        return 0
    tokenizer = load_tokenizer(folder)
    ids = list(tokenizer.encode(prompt.lower() if text.lower_case else prompt).ids)
    ends_in_special = bool(ids) and (
        ids[-1] in tokenizer.encode("").ids or not tokenizer.decode(ids[-1:], skip_special_tokens=True)
    )
    return len(ids) - 1 if ends_in_special else len(ids)
