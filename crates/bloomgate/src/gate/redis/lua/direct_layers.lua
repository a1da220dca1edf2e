
-- The layers of the direct layout, which are sets, or bit vectors of 48-bit words. A slice of time
-- or a generation has one layer, and more if it grew. A key of the batch is known by its number,
-- from 1. The batch of an offer holds no key twice.
local shapes = ARGV[4]
local batch = ARGV[5] or ''
-- The probes of all keys, for a filter. Each probe is three numbers: a place, and the two halves of
-- a mask, since Lua's bit operations see only the low 32 bits of a word.
local probes = ARGV[6] and cmsgpack.unpack(ARGV[6])
-- How many numbers each key has in `probes`.
local width = 3 * (call.probes or 0)

local band = bit.band
-- The most items in one command, since `unpack` fails at 8,000 values.
local STRIDE = 1900
local KEY_BYTES = 16
local SHAPE_BYTES = 24
local WORD_BITS = 48
local HALF = 2 ^ 24

state.layers = state.layers or {}
state.counts = state.counts or {offered = 0, kept = 0, rotations = 0}
-- The set of released keys. While it exists, `state.released` is the slice of its last addition.
local released_key = prefix .. 'released'
-- The keys that the state no longer lists, and that `layout.tidy` removes.
local expired = {}

local function layer_key(layer)
  return prefix .. (layer.slice % (rules.slices + 1)) .. ':' .. layer.level
end

-- The capacity, words and probes of the layers on a level.
local function shape(level) return struct.unpack('<I8I8I8', shapes, SHAPE_BYTES * level + 1) end

local function capacity_of(level) return (shape(level)) end

-- The bytes of one key in a string of keys.
local function key_in(keys, number)
  return keys:sub(KEY_BYTES * (number - 1) + 1, KEY_BYTES * number)
end

local function whole_batch()
  local numbers = {}
  for number = 1, #batch / KEY_BYTES do numbers[number] = number end
  return numbers
end

-- The slice that new keys go into.
local function open_slice()
  if rules.window then return floor(now / rules.resolution) end
  local newest = state.layers[#state.layers]
  return newest and newest.slice or 0
end

local function expire_with(slice, key)
  if rules.window then
    redis.call('PEXPIRE', key, (slice + 1) * rules.resolution + rules.window - now + GRACE)
  end
end

local function forget_before(slice)
  local kept = {}
  for _, layer in ipairs(state.layers) do
    if layer.slice < slice then
      expired[#expired + 1] = layer_key(layer)
    else
      kept[#kept + 1] = layer
    end
  end
  state.layers = kept
  if state.released and state.released < slice then
    expired[#expired + 1] = released_key
    state.released = nil
    state.epoch = (state.epoch or 0) + 1
  end
end

function layout.tidy()
  for _, key in ipairs(expired) do redis.call('UNLINK', key) end
  expired = {}
end

-- Runs one command on `key` with the batch's keys from `numbers[first]` to `numbers[last]`.
local function call_with_members(command, key, numbers, first, last)
  local members = {}
  for at = first, last do members[at - first + 1] = key_in(batch, numbers[at]) end
  return redis.call(command, key, unpack(members))
end

local IN_SET = 1
local NOT_IN_SET = 0

-- The `numbers` whose keys are IN_SET or NOT_IN_SET, as `wanted` says.
local function select_members(set, numbers, wanted)
  local chosen = {}
  local count = 0
  for first = 1, #numbers, STRIDE do
    local last = min(first + STRIDE - 1, #numbers)
    for at, found in ipairs(call_with_members('SMISMEMBER', set, numbers, first, last)) do
      if found == wanted then
        count = count + 1
        chosen[count] = numbers[first + at - 1]
      end
    end
  end
  return chosen
end

local function change_members(command, set, numbers, first, last)
  for from = first, last, STRIDE do
    call_with_members(command, set, numbers, from, min(from + STRIDE - 1, last))
  end
end

-- The arguments of a BITFIELD command. The table is reused, to spare the collector.
local arguments = {}
local offsets_by_words = {}

-- Each probe's bit offset as text, filled in when first needed. The slices of a window share them.
local function offsets_in(words)
  offsets_by_words[words] = offsets_by_words[words] or {}
  return offsets_by_words[words]
end

-- The words of one probe of each key from `numbers[first]` to `numbers[last]`. The probe of key n
-- starts at `probes[n * width + step]`.
local function fetch_words(vector, words, numbers, first, last, step)
  local offsets = offsets_in(words)
  local filled = 0
  for at = first, last do
    local probe = numbers[at] * width + step
    local offset = offsets[probe] or format('%d', probes[probe] % words * WORD_BITS)
    offsets[probe] = offset
    arguments[filled + 1] = 'GET'
    arguments[filled + 2] = 'u48'
    arguments[filled + 3] = offset
    filled = filled + 3
  end
  return redis.call('BITFIELD_RO', vector, unpack(arguments, 1, filled))
end

-- The `numbers` whose keys a layer lacks. With `known_words`, every word of every key is noted
-- there by its offset, for `set_bits`. Without, a key is not looked at past its first missing bit.
local function lacking(layer, numbers, known_words)
  if not probes then return select_members(layer_key(layer), numbers, NOT_IN_SET) end
  local vector = layer_key(layer)
  local _, words, probe_count = shape(layer.level)
  local offsets = offsets_in(words)
  local asked = numbers
  -- For each key, the number of its probes that found all their bits set.
  local hits = {}
  for step = 1 - width, 3 * probe_count - width, 3 do
    local undecided = {}
    for first = 1, #asked, STRIDE do
      local values = fetch_words(vector, words, asked, first, min(first + STRIDE - 1, #asked), step)
      for at = 1, #values do
        local number = asked[first + at - 1]
        local value = values[at]
        local probe = number * width + step
        local low = probes[probe + 1]
        local high = probes[probe + 2]
        if known_words and value > 0 then known_words[offsets[probe]] = value end
        if band(value, low) == low and band((value - value % HALF) / HALF, high) == high then
          undecided[#undecided + 1] = number
          hits[number] = (hits[number] or 0) + 1
        end
      end
    end
    if not known_words then asked = undecided end
  end
  local absent = {}
  local count = 0
  for at = 1, #numbers do
    if hits[numbers[at]] ~= probe_count then
      count = count + 1
      absent[count] = numbers[at]
    end
  end
  return absent
end

local function set_bits(layer, numbers, first, last, known_words)
  local vector = layer_key(layer)
  local _, words, probe_count = shape(layer.level)
  local offsets = offsets_in(words)
  local filled = 0
  for at = first, last do
    local start = numbers[at] * width - width
    for probe = start + 1, start + 3 * probe_count, 3 do
      local offset = offsets[probe] or format('%d', probes[probe] % words * WORD_BITS)
      local value = known_words[offset] or 0
      local low = probes[probe + 1]
      local high = probes[probe + 2]
      local missing_low = low - band(value, low)
      local missing_high = high - band((value - value % HALF) / HALF, high)
      value = value + missing_low + missing_high * HALF
      known_words[offset] = value
      arguments[filled + 1] = 'SET'
      arguments[filled + 2] = 'u48'
      arguments[filled + 3] = offset
      arguments[filled + 4] = format('%d', value)
      filled = filled + 4
      if filled == 4 * STRIDE then
        redis.call('BITFIELD', vector, unpack(arguments, 1, filled))
        filled = 0
      end
    end
  end
  if filled > 0 then redis.call('BITFIELD', vector, unpack(arguments, 1, filled)) end
end

local function add_layer(slice, level)
  local layer = {slice = slice, level = level, count = 0}
  local newest = state.layers[#state.layers]
  if newest and newest.slice ~= slice then state.counts.rotations = state.counts.rotations + 1 end
  state.layers[#state.layers + 1] = layer
  if rules.on_full == 'rotate' then
    forget_before(slice - 1)
    layout.tidy()
  end
  redis.call('UNLINK', layer_key(layer))
  if probes then
    -- The vector is made whole at once, so that Redis takes no more memory than it needs.
    local _, words = shape(level)
    redis.call('SETRANGE', layer_key(layer), WORD_BITS / 8 * words - 1, '\0')
  end
  return layer
end

-- Adds the layer that follows `full`, or the first layer of the open slice if `full` is nil.
local function add_layer_after(full)
  if not full then return add_layer(open_slice(), 0) end
  if rules.on_full == 'rotate' then return add_layer(full.slice + 1, 0) end
  return add_layer(full.slice, full.level + 1)
end

-- Puts keys into the layer `open`, if there is one, and into new layers when that is full.
local function insert(numbers, open, known_words)
  local first = 1
  while first <= #numbers do
    if not open or open.count == capacity_of(open.level) then
      open = add_layer_after(open)
      known_words = {}
    end
    local last = min(#numbers, first + capacity_of(open.level) - open.count - 1)
    if probes then
      set_bits(open, numbers, first, last, known_words)
    else
      change_members('SADD', layer_key(open), numbers, first, last)
    end
    if open.count == 0 then expire_with(open.slice, layer_key(open)) end
    open.count = open.count + last - first + 1
    first = last + 1
  end
end

-- A refusal that asks for more probes, if the layers up to `level` or any that exist need them.
local function check_probes(level)
  for _, layer in ipairs(state.layers) do level = max(level, layer.level) end
  for each = 0, level do
    local _, _, probe_count = shape(each)
    if 3 * probe_count > width then return 'PROBES ' .. probe_count end
  end
end

-- A refusal, unless `count` more keys can go into the layer `open` and the layers after it.
local function check_room(open, count)
  local level = open and open.level or 0
  local room = capacity_of(level) - (open and open.count or 0)
  local needs_new_layer = not open or room < count
  while room < count and rules.on_full ~= 'rotate' do
    level = level + 1
    if SHAPE_BYTES * level == #shapes then return 'FULL the gate is full' end
    room = room + capacity_of(level)
  end
  -- While a Cluster moves the slot, any use of a missing key fails. Making a layer would fail
  -- halfway through the batch, so this command fails in its place, before anything is written.
  if needs_new_layer then redis.call('EXISTS', prefix .. 'next') end
  return check_probes(level)
end
