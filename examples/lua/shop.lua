-- Makes three sales for each line of its input.
--
--   echo | sdt-trace 'shop:sale(item=str(arg0), count=arg1, price=arg2)' -- lua5.4 shop.lua

local sdt = require("sdt")

local shop = sdt.provider("shop")
local sale = shop:add("sale", "string", "integer", "number")
shop:load()
print("open")
io.flush()

for _ in io.lines() do
  for count, item in ipairs({ "tea", "bread", "crème" }) do
    sale:fire(item, count, count * 1.25)
  end
  print(sale:enabled() and "sold, traced" or "sold")
  io.flush()
end
