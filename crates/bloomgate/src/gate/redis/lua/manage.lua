-- Finds, makes and removes one shard of a gate. The call declares only the shard's state, and the
-- shard's other keys share that hash tag.
local state_key = KEYS[1]
local prefix = state_key:sub(1, -#'state' - 1)
local operation = ARGV[1]
-- The gate's spec, or for the operation `row` a row record.
local json = ARGV[2]

-- A direct layer's key has a place, for its slice, and a level.
local MOST_PLACES = 4098
local MOST_LEVELS = 64

local function exists(...) return redis.call('EXISTS', ...) > 0 end

-- The numbers are formatted here, since Lua's own conversion to text is slow and this runs
-- thousands of times.
local function layer_key(place, level) return prefix .. string.format('%d:%d', place, level) end

-- The shard's keys that hold data. They are found by name, since the state that lists them may be
-- what was lost.
local function data_keys()
  local keys = {}
  local function note(key)
    if exists(key) then keys[#keys + 1] = key end
  end
  local first_layers = {}
  for place = 0, MOST_PLACES - 1 do first_layers[place + 1] = layer_key(place, 0) end
  local places = exists(unpack(first_layers)) and MOST_PLACES or 1
  for place = 0, places - 1 do
    if place == 0 or exists(layer_key(place, 0), layer_key(place, 1)) then
      for level = 0, MOST_LEVELS - 1 do note(layer_key(place, level)) end
    end
  end
  for _, name in ipairs({'released', 'log', 'snapshot', 'draft'}) do note(prefix .. name) end
  return keys
end

-- Makes an empty shard, in a generation after `last_generation`.
local function make(last_generation)
  local seconds, microseconds = unpack(redis.call('TIME'))
  local now = seconds * 1000 + math.floor(microseconds / 1000)
  local state = {
    id = cjson.decode(json).id,
    generation = math.max(last_generation + 1, now),
    version = 0,
    clock = 0,
    skew = 0,
    leases = {},
  }
  redis.call('HSET', state_key, 'spec', json, 'state', cmsgpack.pack(state))
end

local function mark_ready() redis.call('HSET', state_key, 'ready', 1) end

-- The shard's state, or an empty table if the state is lost or damaged.
local function read_state()
  local is_read, state = pcall(cmsgpack.unpack, redis.call('HGET', state_key, 'state'))
  if is_read and type(state) == 'table' then return state end
  return {}
end

-- Removes every key of the shard, and returns the state that it had.
local function remove()
  local state = read_state()
  local keys = data_keys()
  -- If the state is lost, the indexes of claims expire by themselves.
  for client in pairs(state.leases or {}) do
    redis.call('UNLINK', prefix .. 'claimed:' .. client)
  end
  redis.call('UNLINK', prefix .. 'pulses')
  for _, key in ipairs(keys) do redis.call('UNLINK', key) end
  redis.call('UNLINK', state_key)
  return state
end

-- The gate's row record, which is the first record that a client proposed.
local function row_record()
  local spec, record = unpack(redis.call('HMGET', state_key, 'spec', 'row'))
  if record or not spec or not json then return record end
  redis.call('HSET', state_key, 'row', json)
  return json
end

if operation == 'row' then return row_record() end

if operation == 'delete' then
  remove()
  return {false, 0, 0}
elseif operation == 'clear' then
  local old_state = remove()
  make(old_state.generation or 0)
  mark_ready()
elseif operation == 'make' and not exists(state_key) then
  make(0)
elseif operation == 'ready' and exists(state_key) then
  mark_ready()
end

-- `Found` in Rust.
local spec, ready = unpack(redis.call('HMGET', state_key, 'spec', 'ready'))
local has_keys = exists(state_key) or #data_keys() > 0
return {spec, ready and 1 or 0, has_keys and 1 or 0}
