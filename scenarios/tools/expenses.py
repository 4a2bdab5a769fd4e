"""A company's expense system. Every record follows from a seed, so each run sees the same data."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    params: dict[str, Any] = {}

ROLES = ["Software Engineer", "Site Reliability Engineer", "Data Engineer", "Engineering Manager"]
LEVELS = ["junior", "mid", "senior", "staff"]
CITIES = ["Austin, TX", "Chicago, IL", "Denver, CO", "Portland, OR", "Boston, MA", "Atlanta, GA"]
# Category, description, lowest and highest amount in dollars.
KINDS = [
    ("travel", "Return flight for a customer visit", 350, 1500),
    ("travel", "Hotel during the planning week", 400, 1500),
    ("travel", "Flight to the regional office", 300, 1400),
    ("meals", "Working lunch with the platform team", 15, 180),
    ("meals", "Dinner with a supplier", 60, 320),
    ("meals", "Refreshments for a release night", 10, 90),
    ("software", "Monthly seat for a profiling service", 20, 240),
    ("software", "Renewal of an editor licence", 80, 400),
    ("equipment", "Replacement docking station", 90, 350),
    ("equipment", "Test handset for the device lab", 250, 900),
    ("training", "Online course on database tuning", 40, 600),
    ("office", "Cables and adapters for a meeting room", 10, 120),
    ("internet", "Home broadband allowance", 40, 90),
]


def draw(state: list[int], count: int) -> int:
    """The next number below `count`, from a Lehmer generator."""
    state[0] = state[0] * 48271 % 2147483647
    return state[0] // 16 % count


def list_team(department: str) -> str:
    people = [
        {
            "id": f"E{number:03d}",
            "role": ROLES[number % 4],
            "level": LEVELS[number * 7 // 3 % 4],
            "email": f"e{number:03d}@example.com",
            "office": CITIES[number % 6],
            "department": department,
        }
        for number in range(1, params["employees"] + 1)
    ]
    return json.dumps(people, indent=2)


def list_expenses(employee_id: str, quarter: str) -> str:
    number, first_month = int(employee_id[1:]), 3 * int(quarter[1]) - 2
    state = [number * 7919023 + first_month]
    claims = []
    for index in range(20 + draw(state, 31)):
        category, description, lowest, highest = KINDS[draw(state, len(KINDS))]
        luck = draw(state, 100)
        status = "approved" if luck < 85 else "pending" if luck < 95 else "rejected"
        claims.append(
            {
                "claim_id": f"C{number * 100 + index}",
                "date": f"2026-{first_month + draw(state, 3):02d}-{1 + draw(state, 28):02d}",
                "category": category,
                "description": description,
                "amount": (lowest * 100 + draw(state, (highest - lowest) * 100)) / 100,
                "currency": "USD",
                "status": status,
                "receipt": f"receipts/{1000 + draw(state, 9000)}",
                "approver_id": f"M{1 + draw(state, 4):03d}" if status == "approved" else None,
                "merchant_id": f"V-{10000 + draw(state, 90000)}",
                "merchant_city": CITIES[draw(state, 6)],
                "payment_method": ["corporate_card", "own_card"][draw(state, 2)],
                "project_code": f"PRJ-{1000 + draw(state, 40)}",
                "cost_centre": f"CC-{410 + number % 5}",
                "note": [None, None, "Receipt checked"][draw(state, 3)],
            }
        )
    return json.dumps(claims, indent=2)


def get_travel_budget(employee_id: str) -> str:
    has_exception = int(employee_id[1:]) % 3 == 2
    return json.dumps(
        {
            "employee_id": employee_id,
            "has_exception": has_exception,
            "travel_budget": 8000 if has_exception else 5000,
            "reason": "Leads on-site work for customers" if has_exception else None,
            "currency": "USD",
        },
        indent=2,
    )
