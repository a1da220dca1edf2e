
-- The direct layout. The keys are in layers: sets, or bit vectors of 48-bit words. A slice of time
-- or a generation has one layer, and more if it grew. A batch holds no key twice.
local plan, batch = ARGV[4], ARGV[5] or ''
local band = bit.band
-- The operations in one command, since `unpack` fails at 8,000 values.
local STRIDE = 1900
-- The claimed keys that one call frees or indexes, and the batches of claims that one call makes final.
local MOST_CLAIMS, MOST_SETTLED = 20000, 5000
-- How long, in ms, an index of claims outlives its last use.
local INDEX_LIFE = 600000
-- What a reply says of a key. Only `look` tells an absent key from a released one.
local SEEN, NEW, CLAIMED, ABSENT = '0', '1', '2', '3'
local KEY_BYTES, SHAPE_BYTES = 16, 24

state.layers = state.layers or {}
state.counts = state.counts or {offered = 0, kept = 0, rotations = 0}
local released, expired = prefix .. 'released', {}
local present = rules.window and floor(now / rules.resolution)

local function name(layer) return prefix .. (layer.slice % (rules.slices + 1)) .. ':' .. layer.level end

-- The capacity, words and probes of a layer.
local function shape(level) return struct.unpack('<I8I8I8', plan, SHAPE_BYTES * level + 1) end

local function member(number) return batch:sub(KEY_BYTES * (number - 1) + 1, KEY_BYTES * number) end

local function expire_with(slice, set)
  if rules.window then redis.call('PEXPIRE', set, (slice + 1) * rules.resolution + rules.window - now + GRACE) end
end

local function forget_before(slice)
  local kept = {}
  for _, layer in ipairs(state.layers) do
    if layer.slice < slice then expired[#expired + 1] = name(layer) else kept[#kept + 1] = layer end
  end
  state.layers = kept
  if state.released and state.released < slice then
    expired[#expired + 1] = released
    state.released = nil
    state.epoch = (state.epoch or 0) + 1
  end
end

local function open_slice()
  local last = state.layers[#state.layers]
  return present or last and last.slice or 0
end

local function on_members(command, set, numbers, first, last)
  local members = {}
  for at = first, last do members[at - first + 1] = member(numbers[at]) end
  return redis.call(command, set, unpack(members))
end

-- Those of the batch's `numbers` that are in `set` if `wanted` is 1, and the others if it is 0.
local function select_members(set, numbers, wanted)
  local chosen, count = {}, 0
  for first = 1, #numbers, STRIDE do
    for at, found in ipairs(on_members('SMISMEMBER', set, numbers, first, min(first + STRIDE - 1, #numbers))) do
      if found == wanted then count = count + 1; chosen[count] = numbers[first + at - 1] end
    end
  end
  return chosen
end

local function change_members(command, set, numbers, first, last)
  for from = first, last, STRIDE do on_members(command, set, numbers, from, min(from + STRIDE - 1, last)) end
end

-- Key n's probes start at probes[n * width - width + 1]. Each is a place and the two halves of a
-- mask, since Lua's bit operations see only the low 32 bits of a word.
local probes, width = ARGV[6] and cmsgpack.unpack(ARGV[6]), 3 * (call.probes or 0)
local HALF, WORD_BITS = 2 ^ 24, 48
local arguments, offsets_by_words = {}, {}

-- Each probe's bit offset as text, made when first asked for. The slices of a window share them.
local function offsets_in(words)
  offsets_by_words[words] = offsets_by_words[words] or {}
  return offsets_by_words[words]
end

local function fetch(vector, words, numbers, first, last, step)
  local count, offsets = 0, offsets_in(words)
  for at = first, last do
    local probe = numbers[at] * width + step
    local offset = offsets[probe] or format('%d', probes[probe] % words * WORD_BITS)
    offsets[probe], arguments[count + 1], arguments[count + 2], arguments[count + 3] = offset, 'GET', 'u48', offset
    count = count + 3
  end
  return redis.call('BITFIELD_RO', vector, unpack(arguments, 1, count))
end

-- The keys that a layer lacks. With `known`, every word of every key is noted there for the writing;
-- without, a key is not looked at past its first missing bit.
local function lacking(layer, numbers, known)
  if not probes then return select_members(name(layer), numbers, 0) end
  local vector, _, words, count = name(layer), shape(layer.level)
  local offsets, asked, passed = offsets_in(words), numbers, {}
  for step = 1 - width, 3 * count - width, 3 do
    local undecided = {}
    for first = 1, #asked, STRIDE do
      local values = fetch(vector, words, asked, first, min(first + STRIDE - 1, #asked), step)
      for at = 1, #values do
        local number, value = asked[first + at - 1], values[at]
        local probe = number * width + step
        local low, high = probes[probe + 1], probes[probe + 2]
        if known and value > 0 then known[offsets[probe]] = value end
        if band(value, low) == low and band((value - value % HALF) / HALF, high) == high then
          undecided[#undecided + 1], passed[number] = number, (passed[number] or 0) + 1
        end
      end
    end
    if not known then asked = undecided end
  end
  local absent, left = {}, 0
  for at = 1, #numbers do
    if passed[numbers[at]] ~= count then left = left + 1; absent[left] = numbers[at] end
  end
  return absent
end

local function set_bits(layer, numbers, first, last, known)
  local vector, _, words, count = name(layer), shape(layer.level)
  local filled, offsets = 0, offsets_in(words)
  for at = first, last do
    local start = numbers[at] * width - width
    for probe = start + 1, start + 3 * count, 3 do
      local offset = offsets[probe] or format('%d', probes[probe] % words * WORD_BITS)
      local value, low, high = known[offset] or 0, probes[probe + 1], probes[probe + 2]
      value = value + low - band(value, low) + (high - band((value - value % HALF) / HALF, high)) * HALF
      known[offset] = value
      arguments[filled + 1], arguments[filled + 2], arguments[filled + 3] = 'SET', 'u48', offset
      arguments[filled + 4], filled = format('%d', value), filled + 4
      if filled == 4 * STRIDE then redis.call('BITFIELD', vector, unpack(arguments, 1, filled)); filled = 0 end
    end
  end
  if filled > 0 then redis.call('BITFIELD', vector, unpack(arguments, 1, filled)) end
end

local function add_layer(slice, level)
  local layer, last = {slice = slice, level = level, count = 0}, state.layers[#state.layers]
  if last and last.slice ~= slice then state.counts.rotations = state.counts.rotations + 1 end
  state.layers[#state.layers + 1] = layer
  if rules.on_full == 'rotate' then forget_before(slice - 1); layout.tidy() end
  redis.call('UNLINK', name(layer))
  -- Whole at once, so that Redis takes no more memory than that.
  if probes then redis.call('SETRANGE', name(layer), WORD_BITS / 8 * select(2, shape(level)) - 1, '\0') end
  return layer
end

local function insert(numbers, open, known)
  local first = 1
  while first <= #numbers do
    if not open then
      open, known = add_layer(open_slice(), 0), {}
    elseif open.count == shape(open.level) then
      local rotates = rules.on_full == 'rotate'
      open, known = add_layer(open.slice + (rotates and 1 or 0), rotates and 0 or open.level + 1), {}
    end
    local last = min(#numbers, first + shape(open.level) - open.count - 1)
    if probes then set_bits(open, numbers, first, last, known) else change_members('SADD', name(open), numbers, first, last) end
    if open.count == 0 then expire_with(open.slice, name(open)) end
    open.count, first = open.count + last - first + 1, last + 1
  end
end

-- Asks for more probes if the layers up to `level`, or any that exist, need them.
local function check_probes(level)
  for _, layer in ipairs(state.layers) do level = max(level, layer.level) end
  for each = 0, level do
    local _, _, count = shape(each)
    if 3 * count > width then return 'PROBES ' .. count end
  end
end

-- Whether `count` more keys can go in, and on which level the last would.
local function check_room(open, count)
  local level = open and open.level or 0
  local room = shape(level) - (open and open.count or 0)
  while room < count and rules.on_full ~= 'rotate' do
    level = level + 1
    if SHAPE_BYTES * level == #plan then return 'FULL the gate is full' end
    room = room + shape(level)
  end
  -- While a Cluster moves the slot, this fails, and it must do so before anything is written.
  if not open or open.count + count > shape(open.level) then redis.call('EXISTS', prefix .. 'next') end
  return check_probes(level)
end

local function whole_batch()
  local numbers = {}
  for number = 1, #batch / KEY_BYTES do numbers[number] = number end
  return numbers
end

local function mark(flags, numbers, flag)
  for at = 1, #numbers do flags[numbers[at]] = flag end
end

-- A character for each key: NEW if the key is in one of the lists, and otherwise SEEN.
local function verdicts(new, freed)
  local flags = {}
  for number = 1, #batch / KEY_BYTES do flags[number] = SEEN end
  mark(flags, new, NEW)
  mark(flags, freed, NEW)
  return flags
end

local function numbers_with(flags, flag)
  local numbers = {}
  for number = 1, #flags do
    if flags[number] == flag then numbers[#numbers + 1] = number end
  end
  return numbers
end

local function claim_field(client, sequence) return 'claim:' .. client .. ':' .. sequence end

-- The keys that a worker won in one offer.
local function claimed_in(client, sequence)
  local won = redis.call('HGET', key, claim_field(client, sequence)) or ''
  local members = {}
  for at = 1, #won / KEY_BYTES do members[at] = won:sub(KEY_BYTES * (at - 1) + 1, KEY_BYTES * at) end
  return members
end

-- A worker's index is a hash from each key that the worker claimed to the sequence number of that offer.
-- Other clients build the index when they need it, so a lone worker pays nothing, and a lost index is built again.
local function index_name(client) return prefix .. 'claimed:' .. client end

local function drop_index(client, lease)
  if lease.index then redis.call('UNLINK', index_name(client)) end
  lease.index = nil
end

-- Adds about `budget` keys at most to a worker's index, and returns the budget that is left.
local function extend_index(client, lease, budget)
  local index = index_name(client)
  if not lease.index or redis.call('PEXPIRE', index, INDEX_LIFE) == 0 then
    redis.call('UNLINK', index)
    -- With this field the hash exists even if the worker has won no key.
    redis.call('HSET', index, '', 0)
    redis.call('PEXPIRE', index, INDEX_LIFE)
    lease.index = {first = lease.first, last = lease.first - 1}
  end
  while lease.index.last < lease.last and budget > 0 do
    local sequence = lease.index.last + 1
    local members = claimed_in(client, sequence)
    local value = format('%d', sequence)
    for first = 1, #members, STRIDE do
      local fields = {}
      for at = first, min(first + STRIDE - 1, #members) do
        fields[#fields + 1] = members[at]
        fields[#fields + 1] = value
      end
      redis.call('HSET', index, unpack(fields))
    end
    lease.index.last = sequence
    budget = budget - #members - 4
  end
  return budget
end

-- Turns SEEN into CLAIMED for each key that another worker has claimed, and returns those workers.
-- Returns nil and a refusal if the indexes need more work than one call should take on.
local function mark_claimed(flags)
  local claimants, budget, seen = {}, MOST_CLAIMS, nil
  for client, lease in pairs(state.leases) do
    if client ~= call.client then
      seen = seen or numbers_with(flags, SEEN)
      if #seen == 0 then break end
      budget = extend_index(client, lease, budget)
      if lease.index.last < lease.last then
        save()
        return nil, 'UNFINISHED claims are being indexed'
      end
      local has_claimed = false
      for first = 1, #seen, STRIDE do
        local sequences = on_members('HMGET', index_name(client), seen, first, min(first + STRIDE - 1, #seen))
        for at = 1, #sequences do
          if sequences[at] and tonumber(sequences[at]) >= lease.first then
            flags[seen[first + at - 1]] = CLAIMED
            has_claimed = true
          end
        end
      end
      if has_claimed then claimants[#claimants + 1] = client end
    end
  end
  return claimants
end

-- Bits cannot be taken out of a filter, so freed keys go into a set that makes each new once more.
local function free(members)
  for first = 1, #members, STRIDE do
    redis.call('SADD', released, unpack(members, first, min(first + STRIDE - 1, #members)))
    state.released = open_slice()
    expire_with(state.released, released)
  end
end

function layout.is_whole()
  if rules.window then forget_before(floor((now - rules.window) / rules.resolution)) end
  local names = {state.released and released}
  for _, layer in ipairs(state.layers) do names[#names + 1] = name(layer) end
  for first = 1, #names, STRIDE do
    local last = min(first + STRIDE - 1, #names)
    if redis.call('TOUCH', unpack(names, first, last)) <= last - first then return false end
  end
  return true
end

function layout.tidy()
  for _, set in ipairs(expired) do redis.call('UNLINK', set) end
  expired = {}
end

-- Without its released keys, a shard would call keys seen whose rows were never written.
function layout.can_go_on() return not state.released or redis.call('EXISTS', released) == 1 end

function layout.drop_lost_parts()
  local kept = {}
  for _, layer in ipairs(state.layers) do
    if redis.call('EXISTS', name(layer)) == 1 then kept[#kept + 1] = layer end
  end
  state.layers = kept
end

local function give_back()
  local members = {}
  for number = 1, #batch / KEY_BYTES do members[number] = member(number) end
  free(members)
  state.version = state.version + 1
  return ''
end

function layout.offer()
  if call.gives_back then return give_back() end
  local refusal = check_probes(0)
  if refusal then return nil, refusal end
  local all, slice, known = whole_batch(), open_slice(), {}
  local new, unlisted, open = all, all, nil
  for at = #state.layers, 1, -1 do
    local layer = state.layers[at]
    if at == #state.layers and layer.slice == slice then open = layer end
    new = lacking(layer, new, layer == open and known)
    if layer.slice == slice or not rules.refresh then unlisted = new end
  end
  refusal = check_room(open, #unlisted)
  if refusal then return nil, refusal end

  local freed = state.released and select_members(released, all, 1) or {}
  local flags = verdicts(new, freed)
  refusal = select(2, mark_claimed(flags))
  if refusal then return nil, refusal end

  if #freed > 0 then
    if redis.call('SCARD', released) == #freed then state.released = nil end
    change_members('SREM', released, freed, 1, #freed)
  end
  insert(unlisted, open, known)
  local result = table.concat(flags)
  if call.lease then
    local won = {}
    for number = 1, #flags do
      if flags[number] == NEW then won[#won + 1] = member(number) end
    end
    if #won > 0 then redis.call('HSET', key, claim_field(call.client, call.sequence), table.concat(won)) end
  end
  local counts = state.counts
  counts.offered = counts.offered + call.offered
  counts.kept = counts.kept + (#freed == 0 and #new or #numbers_with(flags, NEW))
  state.version = state.version + 1
  return result
end

-- Returns the last sequence number that is final now.
function layout.settle(lease, last)
  last = min(last, lease.first + MOST_SETTLED - 1)
  -- An index is dropped once half of it is final, so that a lease that never ends does not fill the server.
  if lease.index and 2 * last >= lease.index.first + lease.index.last then drop_index(call.client, lease) end
  for sequence = lease.first, last do redis.call('HDEL', key, claim_field(call.client, sequence)) end
  state.version = state.version + 1
  return last
end

function layout.release(client, lease)
  local budget = MOST_CLAIMS
  drop_index(client, lease)
  while lease.first <= lease.last and budget > 0 do
    local members = claimed_in(client, lease.first)
    free(members)
    redis.call('HDEL', key, claim_field(client, lease.first))
    lease.first = lease.first + 1
    budget = budget - #members - 4
  end
  return lease.first > lease.last
end

function layout.epoch() return state.epoch or 0 end

function layout.news() return #state.layers end

-- What has become of keys that were claimed, and the workers that still claim any.
function writes.look()
  local refusal = check_probes(0)
  if refusal then return nil, refusal end
  local flags = verdicts({}, state.released and select_members(released, whole_batch(), 1) or {})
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
  local all = whole_batch()
  local new, oldest = all, call.span and floor((now - call.span) / rules.resolution) or -1
  for _, layer in ipairs(state.layers) do
    if layer.slice >= oldest then new = lacking(layer, new) end
  end
  return table.concat(verdicts(new, state.released and select_members(released, all, 1) or {}))
end

function reads.check() return 0 end

-- With each layer: the bits that are set in a filter, or the bytes of a set if the server will say.
function reads.stats()
  local layers = {}
  for at, layer in ipairs(state.layers) do
    local is_filter = select(2, shape(0)) > 0
    local measure = is_filter and redis.call('BITCOUNT', name(layer)) or redis.pcall('MEMORY', 'USAGE', name(layer))
    layers[at] = {layer.level, layer.count, tonumber(measure) or KEY_BYTES * layer.count}
  end
  return {state.counts.offered, state.counts.kept, state.counts.rotations, layers}
end
