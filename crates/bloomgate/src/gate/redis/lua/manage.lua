-- Finds, makes and removes one shard of a gate. KEYS[1] is its state; its other keys share that hash tag.
local key, op, spec = KEYS[1], ARGV[1], ARGV[2]
local prefix = key:sub(1, -#'state' - 1)
local MOST_SLICES, MOST_LAYERS = 4098, 64

-- Found by name, since the state that lists them may be what was lost.
local function other_keys()
  local names = {}
  local function note(name)
    if redis.call('EXISTS', prefix .. name) == 1 then names[#names + 1] = prefix .. name end
  end
  local first_layers = {}
  for place = 1, MOST_SLICES do first_layers[place] = prefix .. (place - 1) .. ':0' end
  local places = redis.call('EXISTS', unpack(first_layers)) > 0 and MOST_SLICES or 1
  for place = 0, places - 1 do
    if place == 0 or redis.call('EXISTS', first_layers[place + 1], prefix .. place .. ':1') > 0 then
      for level = 0, MOST_LAYERS - 1 do note(place .. ':' .. level) end
    end
  end
  for _, name in ipairs({'released', 'log', 'snapshot', 'draft'}) do note(name) end
  return names
end

local function make(after)
  local time = redis.call('TIME')
  local generation = math.max(after + 1, time[1] * 1000 + math.floor(time[2] / 1000))
  local state = {id = cjson.decode(spec).id, generation = generation, version = 0, clock = 0, skew = 0, leases = {}}
  redis.call('HSET', key, 'spec', spec, 'state', cmsgpack.pack(state))
end

-- The row record is the first one that a client proposed.
if op == 'row' then
  local found = redis.call('HMGET', key, 'spec', 'row')
  local proposal = ARGV[2]
  if found[2] or not found[1] or not proposal then return found[2] end
  redis.call('HSET', key, 'row', proposal)
  return proposal
end

local exists = redis.call('EXISTS', key) == 1
if op == 'make' and not exists then
  make(0)
elseif op == 'ready' and exists then
  redis.call('HSET', key, 'ready', 1)
elseif op == 'clear' or op == 'delete' then
  local state, names = redis.call('HGET', key, 'state'), other_keys()
  -- If the state is lost, the indexes of claims expire by themselves.
  local is_read, fields = pcall(cmsgpack.unpack, state)
  for client in pairs(is_read and type(fields) == 'table' and fields.leases or {}) do
    redis.call('UNLINK', prefix .. 'claimed:' .. client)
  end
  redis.call('UNLINK', prefix .. 'pulses')
  for _, name in ipairs(names) do redis.call('UNLINK', name) end
  redis.call('UNLINK', key)
  if op == 'delete' then return {false, 0, (exists or #names > 0) and 1 or 0} end
  make(state and cmsgpack.unpack(state).generation or 0)
  redis.call('HSET', key, 'ready', 1)
end
local found = redis.call('HMGET', key, 'spec', 'ready')
return {found[1], found[2] and 1 or 0, (found[1] or exists or #other_keys() > 0) and 1 or 0}
