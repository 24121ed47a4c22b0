"""The demo agent's tools: a small shop in SQLite."""

import sqlite3
from typing import Any

REFUND_DAYS = 30

_database = sqlite3.connect(":memory:")
_database.row_factory = sqlite3.Row
_database.executescript("""
    CREATE TABLE orders (number PRIMARY KEY, item, price, state, days_since_delivery, final_sale, parcel);
    INSERT INTO orders VALUES
        (1041, 'kettle', 39.5, 'delivered', 6, 0, 'PX-311'),
        (1042, 'desk lamp', 54.0, 'shipped', NULL, 0, 'PX-877'),
        (1043, 'headphones', 189.0, 'delivered', 74, 0, 'PX-102'),
        (1044, 'display chair', 120.0, 'delivered', 3, 1, 'PX-455'),
        (1045, 'backpack', 72.0, 'delivered', 30, 0, 'PX-630'),
        (1046, 'blender', 95.0, 'delivered', 31, 0, 'PX-631');
    CREATE TABLE scans (parcel, day, place);
    INSERT INTO scans VALUES ('PX-877', 1, 'Rotterdam'), ('PX-877', 2, 'Lyon'), ('PX-311', 1, 'your door');
""")


def look_up_order(number: int) -> dict[str, Any]:
    if not (order := _database.execute("SELECT * FROM orders WHERE number = ?", [number]).fetchone()):
        raise LookupError(f"there is no order {number}")
    return dict(order)


def track_parcel(parcel: str) -> dict[str, Any]:
    scan = _database.execute(
        "SELECT place FROM scans WHERE parcel = ? ORDER BY day DESC", [parcel]
    ).fetchone()
    return {"last_seen": scan["place"] if scan else "our warehouse"}


def check_refund_policy(number: int) -> dict[str, Any]:
    order = look_up_order(number)
    if order["state"] != "delivered":
        return {"allowed": False, "reason": f"it is {order['state']}"}
    if order["final_sale"]:
        return {"allowed": False, "reason": "it was a final sale"}
    if order["days_since_delivery"] > REFUND_DAYS:
        return {"allowed": False, "reason": f"it was delivered more than {REFUND_DAYS} days ago"}
    return {"allowed": True}


def issue_refund(number: int) -> dict[str, Any]:
    _database.execute("UPDATE orders SET state = 'refunded' WHERE number = ?", [number])
    return {"refunded": look_up_order(number)["price"]}
