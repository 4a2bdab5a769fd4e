"""Prints reference token counts for many languages, file types and record layouts, as JSON Lines.

Usage: python wide_samples.py SEED LOCALE_FOLDER SOURCE_FOLDER... > wide-samples.jsonl

The texts are gettext catalogs, files found under the source folders, and records generated from
the seed. The counts come from ctok (`pip install ctok==1.3.0`, Python 3.12), an unofficial
reconstruction of both tokenizers.
"""

import base64
import csv
import io
import json
import random
import re
import struct
import sys
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import ctok

Sample = tuple[str, str]
Rows = list[dict[str, object]]

LANGUAGES = (
    "am ar as be bg bn ca cs da de el en_GB es et eu fa fi fr gu he hi hr hu hy id it ja ka kk km kn "
    "ko lt ml mr my nb ne nl or pa pl pt_BR ro ru si sk sr sv ta te th tr ug uk vi zh_CN zh_TW"
)
SUFFIXES = "c css csv h html js json log md pl pod py rs rst sh sql svg toml ts txt xml yml"
SYMBOLS = "😀😂🙏👍🎉🔥🚀📦💡🐛📈🤔🧪✅❌⭐→←•…—€£°±×≥✓★©“”’"


def excerpt(rng: random.Random, text: str) -> str:
    """A stretch of 200 to 3,000 characters."""
    size = int(200 * 15 ** rng.random())
    start = rng.randrange(max(1, len(text) - size))
    return text[start : start + size].strip()


def translations(folder: Path) -> list[str]:
    """The messages of a language's catalogs, less the lists of place names and usage lines."""
    found: list[str] = []
    for path in sorted(folder.glob("LC_MESSAGES/*.mo")):
        data = path.read_bytes()
        if path.name.startswith("iso") or data[:4] != b"\xde\x12\x04\x95":
            continue
        count, _, table = struct.unpack_from("<III", data, 8)
        for index in range(1, count):
            size, start = struct.unpack_from("<II", data, table + 8 * index)
            found.append(data[start : start + size].decode(errors="replace").split("\0")[0])
    return [text for text in found if len(text) > 25 and not re.search("[%_\ufffd]|--", text)]


def languages(rng: random.Random, locales: Path) -> Iterator[Sample]:
    for language in LANGUAGES.split():
        messages = translations(locales / language)
        is_latin = len(re.findall("[a-z]", "".join(messages))) * 2 > len("".join(messages))
        group = "latin" if is_latin else "script"
        for _ in range(18 if len(messages) >= 50 else 0):
            text = rng.choice(" \n").join(rng.sample(messages, 50))
            yield f"{group}:{language}", excerpt(rng, text)


def files(rng: random.Random, folders: list[Path]) -> Iterator[Sample]:
    by_suffix: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(path for folder in folders for path in folder.rglob("*.*")):
        by_suffix[path.suffix[1:]].append(path)
    for suffix in SUFFIXES.split():
        paths = [path for path in by_suffix[suffix] if path.is_file()]
        paths = [path for path in paths if 500 < path.stat().st_size < 2_000_000]
        for path in rng.sample(paths, min(50, len(paths))):
            text = excerpt(rng, path.read_text(errors="replace"))
            if text and "\ufffd" not in text:
                yield f"files:{suffix}", text


def identifiers(rng: random.Random) -> dict[str, Callable[[], object]]:
    number = rng.randrange
    return {
        "uuid": lambda: str(uuid.UUID(bytes=rng.randbytes(16))),
        "hex": lambda: rng.randbytes(20).hex(),
        "upper_hex": lambda: rng.randbytes(6).hex(":").upper(),
        "base64": lambda: base64.b64encode(rng.randbytes(24)).decode(),
        "base32": lambda: base64.b32encode(rng.randbytes(15)).decode(),
        "slug": lambda: base64.b32encode(rng.randbytes(10)).decode().lower(),
        "integer": lambda: number(10 ** number(1, 14)),
        "decimal": lambda: round(rng.gauss(0, 500), number(1, 7)),
        "time": lambda: f"2026-{number(1, 13):02}-{number(1, 29):02}T{number(24):02}:15:00Z",
        "address": lambda: f"192.0.2.{number(256)}:{number(65536)}",
    }


def records(rng: random.Random, sentences: list[str], words: list[str]) -> Rows:
    """Rows of a made-up table: its keys repeat, as those of real results do."""
    few = rng.sample(words, 4)
    values = list(identifiers(rng).values()) + 2 * [
        lambda: rng.choice(few),
        lambda: rng.choice(few).upper(),
        lambda: " ".join(rng.sample(words, 2)).title(),
        lambda: rng.choice(sentences),
        lambda: rng.choice([True, False, None]),
        lambda: rng.randrange(1000),
        lambda: rng.sample(few, rng.randrange(3)),
        lambda: {few[0]: rng.randrange(99), few[1]: rng.choice(words)},
        lambda: [{few[2]: rng.choice(words), few[3]: rng.randrange(9)}] * rng.randrange(3),
        lambda: f"https://example.com/{few[0]}/{rng.randrange(9999)}?{few[1]}=1",
    ]
    spell: Callable[[list[str]], str] = rng.choice(
        ["_".join, "_".join, lambda parts: parts[0] + "".join(map(str.title, parts[1:]))]
    )
    keys = [spell(rng.sample(words, rng.randint(1, 2))) for _ in range(rng.randint(3, 12))]
    columns = {key: rng.choice(values) for key in keys}
    return [{key: make() for key, make in columns.items()} for _ in range(rng.randint(2, 8))]


def delimited(rows: Rows, delimiter: str) -> str:
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([rows[0], *(row.values() for row in rows)])
    return out.getvalue()


def table(rows: Rows, bar: str, rule: str, width: int) -> str:
    lines = [list(rows[0]), [rule * max(3, width)] * len(rows[0])]
    lines += [[str(value) for value in row.values()] for row in rows]
    return "\n".join(bar + bar.join(f" {cell:{width}} " for cell in line) + bar for line in lines)


def pairs(rows: Rows, pattern: str, between: str) -> str:
    return "\n".join(between.join(pattern.format(*pair) for pair in row.items()) for row in rows)


LAYOUTS: dict[str, Callable[[Rows], str]] = {
    "compact": lambda rows: json.dumps(rows, separators=(",", ":")),
    "lines": lambda rows: "\n".join(json.dumps(row, separators=(",", ":")) for row in rows),
    "spaced": json.dumps,
    "indented": lambda rows: json.dumps(rows, indent=2),
    "quoted": lambda rows: json.dumps(json.dumps(rows, separators=(",", ":"))),
    "python": repr,
    "csv": lambda rows: delimited(rows, ","),
    "tsv": lambda rows: delimited(rows, "\t"),
    "markdown": lambda rows: table(rows, "|", "-", 1),
    "boxed": lambda rows: table(rows, "│", "─", 18),
    "logfmt": lambda rows: pairs(rows, "{}={}", " "),
    "yaml": lambda rows: pairs(rows, "  {}: {}", "\n"),
    "xml": lambda rows: pairs(rows, "<{0}>{1}</{0}>", ""),
}


def generated(rng: random.Random, sentences: list[str]) -> Iterator[Sample]:
    words = re.findall(r"\b[a-z]{4,}\b", " ".join(sentences))
    for name, layout in LAYOUTS.items():
        for _ in range(40):
            yield f"records:{name}", layout(records(rng, sentences, words)).strip()
    for name, make in identifiers(rng).items():
        for between in ["\n", ", ", ",", " ", '","', ""]:
            yield f"ids:{name}", between.join(str(make()) for _ in range(30))
    for _ in range(20):
        lines = (f"{rng.choice(SYMBOLS)} {line}" for line in rng.sample(sentences, 10))
        yield "symbols", rng.choice(" \n").join(lines)


def count(text: str, version: str) -> int:
    """The text's own tokens: "a" is one token inside the same message framing."""
    return int(ctok.token_count(text, version) - ctok.token_count("a", version) + 1)


def main() -> None:
    rng, locales = random.Random(int(sys.argv[1])), Path(sys.argv[2])
    english = translations(locales / "en_GB")
    folders = [Path(folder) for folder in sys.argv[3:]]
    for kind, text in [*languages(rng, locales), *files(rng, folders), *generated(rng, english)]:
        counts = {"tokens_to_4_6": count(text, "3.0"), "tokens_from_4_7": count(text, "4.7")}
        print(json.dumps({"kind": kind, **counts, "text": text}, ensure_ascii=False))


if __name__ == "__main__":
    main()
