-- traces.lua SECONDS: a loop that LuaJIT compiles, and that its interpreter calls subroutines for.
local deadline, total = os.clock() + tonumber(arg[1]), 0
while os.clock() < deadline do
	for step = 1, 50000 do
		total = math.floor(total / 2) + step % 13
	end
end
