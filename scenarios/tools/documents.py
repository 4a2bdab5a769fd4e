"""A shared drive of 20 documents and 300 comment threads. Every record follows from a seed."""

import json
from typing import Any

TITLES = [
    f"{subject} {kind}"
    for subject in ["Budget", "Hiring", "Pricing", "Security", "Warehouse"]
    for kind in ["plan 2027", "review", "handbook", "meeting notes"]
]
TEAMS = ["finance", "legal", "product", "design", "sales", "support", "security", "operations", "people"]
REMARKS = [
    "This figure does not match the table in the appendix. Which of the two is current?",
    "Can we say who owns this step? At the moment it reads as if nobody does.",
    "The date here is before the contract starts, so I think it needs to move by a quarter.",
    "I would cut this paragraph and link to the policy, or the two will drift apart.",
    "Has legal seen this wording? It promises more than the terms of service do.",
]
PASSAGES = ["a rise of 12% over the year", "by the end of the first quarter", "subject to a yearly review"]
REPLIES = ["I am checking with the owner and will report back.", "Agreed, but it depends on the next forecast."]
ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz0123456789"


def scramble(seed: int) -> int:
    return pow(16807, seed + 101, 2147483647) // 32


def opaque_id(seed: int, length: int) -> str:
    return "".join([ALPHABET[scramble(seed * 64 + place) % len(ALPHABET)] for place in range(length)])


def member(seed: int) -> str:
    return f"{TEAMS[scramble(seed) % 9]}-lead@example.com"


def moment(day: int, seed: int) -> str:
    """A time on the given day, counted from 1 October 2026."""
    month, date = (10, day) if day <= 31 else (11, day - 31)
    return f"2026-{month}-{date:02d}T{8 + scramble(seed) % 10:02d}:{scramble(seed + 1) % 60:02d}:00Z"


DOCUMENT_IDS = [opaque_id(9000 + number, 44) for number in range(len(TITLES))]


def threads(document_id: str) -> list[dict[str, Any]]:
    number = DOCUMENT_IDS.index(document_id)
    found = []
    for index in range(15):
        seed = number * 15 + index
        day = 1 + scramble(seed) % 44
        replies = [
            {
                "id": opaque_id(1000 + seed * 3 + reply, 11),
                "author": member(seed * 3 + reply + 500),
                "created": moment(day + 2 * reply + 2, seed + reply),
                "deleted": False,
                "text": REPLIES[(seed + reply) % 2],
            }
            for reply in range(scramble(seed + 300) % 4)
        ]
        found.append(
            {
                "id": opaque_id(seed, 11),
                "author": member(seed + 2000),
                "created": moment(day, seed),
                "resolved": index >= 13 - number * 3 % 8,
                "deleted": False,
                "anchor": {"block": opaque_id(5000 + seed, 12), "offset": scramble(seed) % 400},
                "quoted_text": PASSAGES[seed % 3],
                "text": REMARKS[scramble(seed + 700) % 5],
                "replies": replies,
            }
        )
    return found


def list_documents(title_contains: str = "") -> str:
    entries = [
        f"## {title}\n- id: {DOCUMENT_IDS[number]}\n- owner: {member(number)}\n"
        f"- modified: {moment(30 + number, number)}\n- folder: Shared/{title.split()[0]}\n- sharing: company"
        for number, title in enumerate(TITLES)
        if title_contains.lower() in title.lower()
    ]
    return "\n\n".join(entries)


def list_comments(document_id: str, status: str = "all") -> str:
    wanted = [
        thread for thread in threads(document_id) if status in ("all", "resolved" if thread["resolved"] else "open")
    ]
    return json.dumps({"document_id": document_id, "comments": wanted}, indent=2)


def get_comment(document_id: str, comment_id: str) -> list[dict[str, Any]]:
    return [thread for thread in threads(document_id) if thread["id"] == comment_id]


def search_comments(document_id: str, words: str) -> list[dict[str, Any]]:
    return [thread for thread in threads(document_id) if words.lower() in thread["text"].lower()]


def read_document(document_id: str) -> str:
    title = TITLES[DOCUMENT_IDS.index(document_id)]
    return f"# {title}\n\nWe expect {PASSAGES[0]}. The work is due {PASSAGES[1]}, and is {PASSAGES[2]}."


def list_collaborators(document_id: str) -> list[str]:
    return sorted({thread["author"] for thread in threads(document_id)})
