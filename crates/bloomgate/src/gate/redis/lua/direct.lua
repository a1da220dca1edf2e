
-- The operations of the direct layout, on the layers and the claims of the two files before.

-- What a reply says of a key. Only `look` tells an absent key from a released key.
local SEEN = '0'
local NEW = '1'
local CLAIMED = '2'
local ABSENT = '3'

local function all_seen()
  local flags = {}
  for number = 1, #batch / KEY_BYTES do flags[number] = SEEN end
  return flags
end

local function mark(flags, numbers, flag)
  for at = 1, #numbers do flags[numbers[at]] = flag end
end

local function numbers_with(flags, flag)
  local numbers = {}
  for number = 1, #flags do
    if flags[number] == flag then numbers[#numbers + 1] = number end
  end
  return numbers
end

-- Turns SEEN into CLAIMED for each key that another worker has claimed, and returns those workers.
-- Returns nil and a refusal if the indexes need more work than one call should take on.
local function mark_claimed(flags)
  local claimants = {}
  local budget = MOST_CLAIMS
  local seen
  for client, lease in pairs(state.leases) do
    if client ~= call.client then
      seen = seen or numbers_with(flags, SEEN)
      if #seen == 0 then break end
      budget = extend_index(client, lease, budget)
      if lease.index.last < lease.last then
        save()
        return nil, 'UNFINISHED claims are being indexed'
      end
      local claimed = claimed_by(client, lease, seen)
      mark(flags, claimed, CLAIMED)
      if #claimed > 0 then claimants[#claimants + 1] = client end
    end
  end
  return claimants
end

function layout.is_whole()
  if rules.window then forget_before(floor((now - rules.window) / rules.resolution)) end
  local keys = {}
  if state.released then keys[1] = released_key end
  for _, layer in ipairs(state.layers) do keys[#keys + 1] = layer_key(layer) end
  for first = 1, #keys, STRIDE do
    local last = min(first + STRIDE - 1, #keys)
    if redis.call('TOUCH', unpack(keys, first, last)) < last - first + 1 then return false end
  end
  return true
end

-- Without its released keys, a shard would call keys seen whose rows were never written.
function layout.can_go_on() return not state.released or redis.call('EXISTS', released_key) == 1 end

function layout.drop_lost_parts()
  local kept = {}
  for _, layer in ipairs(state.layers) do
    if redis.call('EXISTS', layer_key(layer)) == 1 then kept[#kept + 1] = layer end
  end
  state.layers = kept
end

function layout.epoch() return state.epoch or 0 end

function layout.news() return #state.layers end

local function give_back()
  free(split_keys(batch))
  state.version = state.version + 1
  return ''
end

-- Looks keys up in every layer, from the newest. The result has:
--   new          the keys that no layer has
--   to_insert    the new keys, and with `refresh` also the keys that only older slices have
--   open         the layer that takes new keys, unless the open slice has no layer yet
--   known_words  the words of that layer that were read
local function search_layers(numbers)
  local slice = open_slice()
  local found = {new = numbers, to_insert = numbers, known_words = {}}
  local newest = state.layers[#state.layers]
  if newest and newest.slice == slice then found.open = newest end
  for at = #state.layers, 1, -1 do
    local layer = state.layers[at]
    found.new = lacking(layer, found.new, layer == found.open and found.known_words)
    if layer.slice == slice or not rules.refresh then found.to_insert = found.new end
  end
  return found
end

function layout.offer()
  if call.gives_back then return give_back() end
  local refusal = check_probes(0)
  if refusal then return nil, refusal end
  local all = whole_batch()
  local found = search_layers(all)
  refusal = check_room(found.open, #found.to_insert)
  if refusal then return nil, refusal end

  local released = released_among(all)
  local flags = all_seen()
  mark(flags, found.new, NEW)
  mark(flags, released, NEW)
  local _, unfinished = mark_claimed(flags)
  if unfinished then return nil, unfinished end

  retake(released)
  insert(found.to_insert, found.open, found.known_words)
  local won = found.new
  if #released > 0 then won = numbers_with(flags, NEW) end
  if call.lease then claim(won) end
  state.counts.offered = state.counts.offered + call.offered
  state.counts.kept = state.counts.kept + #won
  state.version = state.version + 1
  return table.concat(flags)
end

-- What has become of keys that were claimed, and the workers that still claim any.
function writes.look()
  local refusal = check_probes(0)
  if refusal then return nil, refusal end
  local flags = all_seen()
  mark(flags, released_among(whole_batch()), NEW)
  local claimants, unfinished = mark_claimed(flags)
  if unfinished then return nil, unfinished end
  local absent = numbers_with(flags, SEEN)
  for _, layer in ipairs(state.layers) do absent = lacking(layer, absent) end
  mark(flags, absent, ABSENT)
  return {table.concat(flags), claimants}
end

function reads.peek()
  local refusal = check_probes(0)
  if refusal then return nil, refusal end
  local oldest_slice = 0
  if call.span then oldest_slice = floor((now - call.span) / rules.resolution) end
  local all = whole_batch()
  local new = all
  for _, layer in ipairs(state.layers) do
    if layer.slice >= oldest_slice then new = lacking(layer, new) end
  end
  local flags = all_seen()
  mark(flags, new, NEW)
  mark(flags, released_among(all), NEW)
  return table.concat(flags)
end

-- The bits that are set in a filter, or the bytes of a set, estimated if the server will not say.
local function measure(layer)
  local _, words = shape(0)
  if words > 0 then return redis.call('BITCOUNT', layer_key(layer)) end
  return tonumber(redis.pcall('MEMORY', 'USAGE', layer_key(layer))) or KEY_BYTES * layer.count
end

function reads.stats()
  local layers = {}
  for at, layer in ipairs(state.layers) do
    layers[at] = {layer.level, layer.count, measure(layer)}
  end
  return {state.counts.offered, state.counts.kept, state.counts.rotations, layers}
end
