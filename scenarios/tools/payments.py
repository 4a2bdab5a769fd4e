"""The three payment providers of a web shop."""

from typing import Any


def get_card_payment(payment_id: str) -> dict[str, Any]:
    return {"payment_id": payment_id, "state": "captured", "network": "visa", "disputed": False}


def get_bank_transfer(payment_id: str) -> dict[str, Any]:
    return {"payment_id": payment_id, "state": "returned", "booked_on": "2026-11-04", "returned_on": "2026-11-06"}


def export_wallet_ledger() -> list[dict[str, Any]]:
    """This provider has no look-up, only an export of the whole week."""
    return [
        {
            "payment_id": f"pay_{7600 + index}",
            "state": "held" if index % 19 == 0 else "settled",
            "amount": 12 + index * 37 % 140,
            "fee": (35 + index * 11 % 90) / 100,
            "batch": f"2026-11-{11 + index // 40}",
        }
        for index in range(280)
    ]
