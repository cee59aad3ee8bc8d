"""Makes three sales for each line of its input.

    echo | sdt-trace 'shop:sale(item=str(arg0), count=arg1, price=arg2)' -- python3 shop.py
"""

import sys

import sdt

shop = sdt.Provider("shop")
sale = shop.add("sale", str, int, float)
shop.load()
print("open", flush=True)

for _ in sys.stdin:
    for count, item in enumerate(["tea", "bread", "crème"], start=1):
        sale.fire(item, count, count * 1.25)
    print("sold, traced" if sale.enabled else "sold", flush=True)
