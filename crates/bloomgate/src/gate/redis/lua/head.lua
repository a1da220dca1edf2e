-- A call on one shard is this file, a layout's file and tail.lua. KEYS[1] is the shard's state; its
-- other keys share that hash tag. An error does not undo a script's writes, so checks come first.
local key, op, rules, call = KEYS[1], ARGV[1], cjson.decode(ARGV[2]), cjson.decode(ARGV[3])
local prefix, receipt_field = key:sub(1, -#'state' - 1), 'receipt:' .. call.client
local floor, min, max = math.floor, math.min, math.max
-- Large numbers are formatted here: some servers do it slowly, and some with an exponent.
local format = string.format
-- A key outlives its use by this many ms, so that its time to live never decides anything.
local GRACE = 1000

local function forgot(what) return redis.error_reply('FORGOT ' .. what) end

local stored = redis.call('HMGET', key, 'state', receipt_field)
if not stored[1] then return forgot('it is gone, as after a flush, an eviction or a restart') end
local state, receipt = cmsgpack.unpack(stored[1]), stored[2] and cmsgpack.unpack(stored[2])
if state.id ~= rules.id then return forgot('it was removed, and a new one has its name') end

-- The server's time in ms. If that steps back, this carries on from where it was.
local time = redis.call('TIME')
local now = time[1] * 1000 + floor(time[2] / 1000) + state.skew
state.skew = state.skew + max(state.clock - now, 0)
now = max(now, state.clock)
state.clock = now

local function save(...) redis.call('HSET', key, 'state', cmsgpack.pack(state), ...) end

-- `reads` write nothing. An operation returns its result, or nil and an error before it has written.
local layout, reads, writes = {}, {}, {}
