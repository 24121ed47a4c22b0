"""The tools of the agents here. Each writes to a ledger when it really runs."""

import os

PROMPT = os.environ.get("SHOP_PROMPT", "You help with orders.")


def ran(name):
    with open(os.environ["LEDGER"], "a") as ledger:  # noqa: PTH123
        print(name, file=ledger)


def get_order(order: int) -> str:
    """Look an order up."""
    ran("get_order")
    return f"order {order} is paid"


def refund(order: int) -> str:
    """Refund an order."""
    ran("refund")
    return f"order {order} is refunded"


if __name__ == "__main__":
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("shop")
    server.tool()(refund)
    server.run()
