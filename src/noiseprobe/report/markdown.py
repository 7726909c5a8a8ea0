"""Rendering of text, tables and document sections as Markdown, in which no text is interpreted as markup."""

import re
from collections.abc import Iterable, Sequence

from noiseprobe.report.document import Block, ItemList, Paragraph, Section, Table, split_code_spans

# Markup characters, and the punctuation by which GitHub recognizes a bare URL.
MARKUP_PATTERN = re.compile(r"[\\*_\[\]<>|&~#`$]|(?:(?<=http)|(?<=https)|(?<=ftp)):(?=//)|(?<=www)\.", re.IGNORECASE)


def render_markdown_sections(sections: Iterable[Section]) -> str:
    """Return each section that has content, under a third-level heading."""
    return "\n".join(
        "\n".join([f"### {escape_markdown(section.title)}\n", *map(render_markdown_block, section.blocks)])
        for section in sections
        if section.blocks
    )


def render_markdown_block(block: Block) -> str:
    match block:
        case Paragraph():
            return f"{_render_prose(block.text)}\n"
        case ItemList():
            return "".join(
                f"{f'{number}.' if block.is_ordered else '-'} {_render_prose(item)}\n"
                for number, item in enumerate(block.items, 1)
            )
        case Table():
            return render_markdown_table(block.header or ["Item", "Value"], block.rows)


def render_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [
        [escape_markdown(cell) for cell in header],
        ["---"] * len(header),
        *([escape_markdown(cell) for cell in row] for row in rows),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def render_markdown_list(lines: Iterable[str]) -> str:
    return "".join(f"- {escape_markdown(line)}\n" for line in lines)


def replace_unprintable(text: object) -> str:
    return "".join(character if character.isprintable() else " " for character in str(text))


def escape_markdown(text: object) -> str:
    return MARKUP_PATTERN.sub(r"\\\g<0>", replace_unprintable(text))


def _render_prose(text: str) -> str:
    # Adjacent code spans would merge their backticks, and so end the span at a different position.
    if "``" in text:
        return escape_markdown(text)
    return "".join(
        f"`{replace_unprintable(part)}`" if is_code else escape_markdown(part)
        for part, is_code in split_code_spans(text)
    )
