
-- What both layouts share: receipts, leases, the checks for lost writes, and the reply.

-- The fields that a new client looks at, in search of expired receipts.
local RECEIPT_SAMPLE = 8

-- Whether the server is without something that it has told this client. Other clients may have
-- brought the version back up since, but not this client's receipt.
local function went_back()
  if state.generation ~= call.generation then return state.generation < call.generation end
  if state.version < call.version then return true end
  if receipt then return receipt.sequence < call.answered end
  return call.answered > 0 and now < call.answered_at + rules.receipt_life
end

-- Removes a few expired receipts, which clients that were killed have left.
local function age_receipts()
  for _, field in ipairs(redis.call('HRANDFIELD', state_key, RECEIPT_SAMPLE)) do
    if field:find('^receipt:') then
      local other = cmsgpack.unpack(redis.call('HGET', state_key, field))
      if other.time + rules.receipt_life < now then redis.call('HDEL', state_key, field) end
    end
  end
end

-- Whether this call is to free a worker's claims.
local function is_over(client, lease)
  if client == call.client then return operation == 'release' end
  local is_taken_back = operation == 'resume' and call.worker and lease.worker == call.worker
  return lease.ends < now or is_taken_back
end

-- Saves the state, and marks a worker's receipt. If the worker is alive after all, it must hear
-- that others may win its keys.
local function save_lapse(client)
  local packed = redis.call('HGET', state_key, receipt_field(client))
  local marked = packed and cmsgpack.unpack(packed) or {sequence = 0, time = now}
  marked.lapsed = true
  save(receipt_field(client), cmsgpack.pack(marked))
end

-- Frees the claims of the leases that are over. Returns false if that takes more than one call.
local function lapse_leases()
  for client, lease in pairs(state.leases) do
    if is_over(client, lease) then
      local is_done = layout.release(client, lease)
      if is_done then state.leases[client] = nil end
      save_lapse(client)
      if not is_done then return false end
    end
  end
  return true
end

-- The checks that come before every operation do the work of `check`, and `lapse_leases` does the
-- work of `resume` and `release`.
function reads.check() return 0 end
function writes.resume() return 0 end
function writes.release() return 0 end

-- The other clients that hold claims, and when their leases end.
function writes.leases()
  local ends = {}
  for client, lease in pairs(state.leases) do
    if client ~= call.client then ends[#ends + 1] = {client, lease.ends} end
  end
  return ends
end

-- Makes the caller's claims up to a sequence number final.
function writes.settle()
  local lease = state.leases[call.client]
  if not lease or call.sequence < lease.first then return 0 end
  local last = min(call.sequence, lease.last)
  lease.first = layout.settle(lease, last) + 1
  if lease.first <= last then return nil, 'UNFINISHED claims are being made final' end
  if lease.first > lease.last then state.leases[call.client] = nil end
  return 0
end

-- Makes the caller's lease cover its offer.
local function extend_lease()
  local lease = state.leases[call.client] or {worker = call.worker, first = call.sequence}
  lease.last = call.sequence
  lease.ends = now + call.lease
  state.leases[call.client] = lease
end

-- Decides an offer, unless the receipt shows that it was decided before, and saves the state.
local function offer()
  if not receipt or receipt.sequence < call.sequence then
    local result, refusal = layout.offer()
    if refusal then return nil, refusal end
    if call.lease then extend_lease() end
    if not receipt then age_receipts() end
    receipt = {sequence = call.sequence, result = result}
  end
  receipt.time = now
  save(receipt_field(call.client), cmsgpack.pack(receipt))
  return receipt.result
end

-- Runs an operation that writes. Every such operation is also a sign of life from its caller.
local function write()
  layout.tidy()
  local own_lease = state.leases[call.client]
  if own_lease then own_lease.ends = now + call.lease end
  if not lapse_leases() then return nil, 'UNFINISHED claims are lapsing' end
  if operation == 'offer' then return offer() end
  local result, refusal = writes[operation]()
  save()
  return result, refusal
end

-- Goes on from what the shard has, in a new generation, where no client expects what it was told.
local function accept_loss()
  layout.drop_lost_parts()
  layout.tidy()
  state.went_back = nil
  state.generation = max(state.generation + 1, now)
  save()
end

-- The answer that `Client::read_reply` takes apart in Rust.
local function reply(result, news)
  return {state.generation, state.version, layout.epoch(), now, result, news}
end

if operation == 'leave' then
  return reply(redis.call('HDEL', state_key, receipt_field(call.client)), 0)
end

local PART_IS_GONE = 'part of it is gone, as after an eviction'
local is_whole = layout.is_whole()
if not is_whole and not layout.can_go_on() then return forgot(PART_IS_GONE) end

if operation == 'accept' then
  accept_loss()
  return reply(0, 0)
end

if state.went_back or went_back() then
  -- The mark tells the clients whose own writes survived.
  state.went_back = true
  if not reads[operation] then pcall(save) end
  local sign = 'it went back to an earlier state, as after a failover or a restart'
  return redis.error_reply('BEHIND ' .. sign)
end
if not is_whole then return redis.error_reply('BEHIND ' .. PART_IS_GONE) end

local relies_on_claims = operation == 'offer' or operation == 'settle'
if relies_on_claims and receipt and receipt.lapsed and not call.knows_of_lapse then
  return redis.error_reply('LAPSED its claims')
end

local run = reads[operation] or write
local result, refusal = run()
if refusal then return redis.error_reply(refusal) end
return reply(result, layout.news())
