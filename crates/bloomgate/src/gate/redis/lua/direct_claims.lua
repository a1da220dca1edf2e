
-- The claims of the direct layout. The keys that a worker won in one offer are one field of the
-- state's hash. The worker's lease has the `first` and the `last` offer whose claims are pending.

-- About the most claimed keys that one call frees or indexes.
local MOST_CLAIMS = 20000
-- What reading one offer's claims costs beyond its keys, counted in keys.
local OFFER_COST = 4
-- The most offers whose claims one call makes final.
local MOST_SETTLED = 5000
-- How long, in ms, an index of claims outlives its last use.
local INDEX_LIFE = 600000

local function claim_field(client, sequence) return 'claim:' .. client .. ':' .. sequence end

local function split_keys(keys)
  local members = {}
  for number = 1, #keys / KEY_BYTES do members[number] = key_in(keys, number) end
  return members
end

-- The keys that a worker won in one offer.
local function claimed_in(client, sequence)
  return split_keys(redis.call('HGET', state_key, claim_field(client, sequence)) or '')
end

-- Records the keys of `numbers` as the claims of the caller's offer.
local function claim(numbers)
  if #numbers == 0 then return end
  local members = {}
  for at = 1, #numbers do members[at] = key_in(batch, numbers[at]) end
  redis.call('HSET', state_key, claim_field(call.client, call.sequence), table.concat(members))
end

-- A worker's index is a hash from each claimed key to the sequence number of its offer. Other
-- clients build the index when they need it, so a lone worker pays nothing, and a lost index is
-- built again. `lease.index` has the `first` and the `last` offer that the index covers.
local function index_key(client) return prefix .. 'claimed:' .. client end

local function drop_index(client, lease)
  if lease.index then redis.call('UNLINK', index_key(client)) end
  lease.index = nil
end

-- Adds about `budget` keys at most to a worker's index, and returns the budget that is left.
local function extend_index(client, lease, budget)
  local index = index_key(client)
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
    budget = budget - #members - OFFER_COST
  end
  return budget
end

-- The `numbers` whose keys are pending in a worker's index.
local function claimed_by(client, lease, numbers)
  local claimed = {}
  for first = 1, #numbers, STRIDE do
    local last = min(first + STRIDE - 1, #numbers)
    local sequences = call_with_members('HMGET', index_key(client), numbers, first, last)
    for at = 1, #sequences do
      if sequences[at] and tonumber(sequences[at]) >= lease.first then
        claimed[#claimed + 1] = numbers[first + at - 1]
      end
    end
  end
  return claimed
end

-- Makes each of `members` new once more. Bits cannot be taken out of a filter, so the keys go into
-- the set of released keys.
local function free(members)
  for first = 1, #members, STRIDE do
    redis.call('SADD', released_key, unpack(members, first, min(first + STRIDE - 1, #members)))
    state.released = open_slice()
    expire_with(state.released, released_key)
  end
end

-- The `numbers` whose keys are released.
local function released_among(numbers)
  if not state.released then return {} end
  return select_members(released_key, numbers, IN_SET)
end

-- Takes keys that a client has won out of the set of released keys.
local function retake(numbers)
  if #numbers == 0 then return end
  if redis.call('SCARD', released_key) == #numbers then state.released = nil end
  change_members('SREM', released_key, numbers, 1, #numbers)
end

function layout.settle(lease, last)
  last = min(last, lease.first + MOST_SETTLED - 1)
  -- An index is dropped once half of it is final, so that a long lease does not fill the server.
  if lease.index and 2 * last >= lease.index.first + lease.index.last then
    drop_index(call.client, lease)
  end
  for sequence = lease.first, last do
    redis.call('HDEL', state_key, claim_field(call.client, sequence))
  end
  state.version = state.version + 1
  return last
end

function layout.release(client, lease)
  local budget = MOST_CLAIMS
  drop_index(client, lease)
  while lease.first <= lease.last and budget > 0 do
    local members = claimed_in(client, lease.first)
    free(members)
    redis.call('HDEL', state_key, claim_field(client, lease.first))
    lease.first = lease.first + 1
    budget = budget - #members - OFFER_COST
  end
  return lease.first > lease.last
end
