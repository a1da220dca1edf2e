-- A call on one shard is this file, the files of a layout, and tail.lua. The call declares only the
-- shard's state, and the shard's other keys share that hash tag.
--
-- An error does not undo a script's writes, so checks come first.
local state_key = KEYS[1]
local prefix = state_key:sub(1, -#'state' - 1)
local operation = ARGV[1]
-- What is the same in every call on the gate: `Spec::rules` in Rust.
local rules = cjson.decode(ARGV[2])
-- Who calls, what that client was last told, and the operation's details: `Header` in Rust.
local call = cjson.decode(ARGV[3])

local floor = math.floor
local min = math.min
local max = math.max
-- Large numbers are formatted here: some servers do it slowly, and some with an exponent.
local format = string.format

-- A key outlives its use by this many ms, so that its time to live never decides anything.
local GRACE = 1000

local function forgot(sign) return redis.error_reply('FORGOT ' .. sign) end

local function receipt_field(client) return 'receipt:' .. client end

local packed_state, packed_receipt =
  unpack(redis.call('HMGET', state_key, 'state', receipt_field(call.client)))
if not packed_state then return forgot('it is gone, as after a flush, an eviction or a restart') end
local state = cmsgpack.unpack(packed_state)
if state.id ~= rules.id then return forgot('it was removed, and a new one has its name') end
-- The answer to the caller's last offer.
local receipt = packed_receipt and cmsgpack.unpack(packed_receipt)

-- The server's time in ms. If the server's clock steps back, `now` carries on from where it was.
local seconds, microseconds = unpack(redis.call('TIME'))
local now = seconds * 1000 + floor(microseconds / 1000) + state.skew
state.skew = state.skew + max(state.clock - now, 0)
now = max(now, state.clock)
state.clock = now

-- Stores the state, and with it any fields and values that are passed.
local function save(...) redis.call('HSET', state_key, 'state', cmsgpack.pack(state), ...) end

-- The functions that a layout gives to tail.lua:
--   is_whole()              whether every key that the state lists is there
--   can_go_on()             whether a shard that is not whole can do without what it has lost
--   drop_lost_parts()       takes what is lost off the state's list
--   tidy()                  removes the keys that have expired
--   offer()                 decides a batch
--   settle(lease, last)     makes claims final, and returns the last sequence number that it did
--   release(client, lease)  frees claims, and returns whether it has freed them all
--   epoch(), news()         the layout's parts of every reply
local layout = {}
-- The operations by name. An operation returns its result, or nil and a refusal before it has
-- written anything.
local reads = {}
local writes = {}
