
-- Whether the server is without something that it has told this client. Other clients may have
-- brought the version back up since, but not this client's receipt.
local function went_back()
  if state.generation ~= call.generation then return state.generation < call.generation end
  if state.version < call.version then return true end
  if receipt then return receipt.sequence < call.answered end
  return call.answered > 0 and now < call.answered_at + rules.receipt_life
end

-- Each new client clears up after a few that were killed.
local function age_receipts()
  for _, field in ipairs(redis.call('HRANDFIELD', key, 8)) do
    if field:find('^receipt:') and cmsgpack.unpack(redis.call('HGET', key, field)).time + rules.receipt_life < now then
      redis.call('HDEL', key, field)
    end
  end
end

-- Frees the claims of the dead. False if there are more than one call should take on.
local function lapse_leases()
  for client, lease in pairs(state.leases) do
    local own = client == call.client
    local taken_back = op == 'resume' and call.worker and lease.worker == call.worker
    if own and op == 'release' or not own and (lease.ends < now or taken_back) then
      local done = layout.release(client, lease)
      state.leases[client] = not done and lease or nil
      -- If it is alive after all, it must hear that others may win its keys.
      local last = cmsgpack.unpack(redis.call('HGET', key, 'receipt:' .. client) or cmsgpack.pack({sequence = 0, time = now}))
      last.lapsed = true
      save('receipt:' .. client, cmsgpack.pack(last))
      if not done then return false end
    end
  end
  return true
end

-- The other clients that hold claims, and when their leases end.
function writes.leases()
  local ends = {}
  for client, lease in pairs(state.leases) do
    if client ~= call.client then ends[#ends + 1] = {client, lease.ends} end
  end
  return ends
end

-- `lapse_leases` does the work of these two.
function writes.resume() return 0 end
function writes.release() return 0 end

-- Makes the claims up to a sequence number final.
function writes.settle()
  local lease = state.leases[call.client]
  if not lease or call.sequence < lease.first then return 0 end
  local last = min(call.sequence, lease.last)
  lease.first = layout.settle(lease, last) + 1
  if lease.first <= last then return nil, 'UNFINISHED claims are being made final' end
  if lease.first > lease.last then state.leases[call.client] = nil end
  return 0
end

local function offer()
  if not receipt or receipt.sequence < call.sequence then
    local result, refusal = layout.offer()
    if refusal then return nil, refusal end
    if call.lease then
      local lease = state.leases[call.client] or {worker = call.worker, first = call.sequence}
      lease.last, lease.ends = call.sequence, now + call.lease
      state.leases[call.client] = lease
    end
    if not receipt then age_receipts() end
    receipt = {sequence = call.sequence, result = result}
  end
  receipt.time = now
  save(receipt_field, cmsgpack.pack(receipt))
  return receipt.result
end

local function reply(result, news) return {state.generation, state.version, layout.epoch(), now, result, news} end

if op == 'leave' then return reply(redis.call('HDEL', key, receipt_field), 0) end

local is_whole = layout.is_whole()
if not is_whole and not layout.can_go_on() then return forgot('part of it is gone, as after an eviction') end

-- In a new generation, no client expects what it was told in the last one.
if op == 'accept' then
  layout.drop_lost_parts()
  layout.tidy()
  state.went_back = nil
  state.generation = max(state.generation + 1, now)
  save()
  return reply(0, 0)
end

if state.went_back or went_back() then
  -- The mark tells those whose own keys survived.
  state.went_back = true
  if not reads[op] then pcall(save) end
  return redis.error_reply('BEHIND it went back to an earlier state, as after a failover or a restart')
end
if not is_whole then return redis.error_reply('BEHIND part of it is gone, as after an eviction') end

local must_hear_of_lapse = (op == 'offer' or op == 'settle') and not call.knows_of_lapse
if receipt and receipt.lapsed and must_hear_of_lapse then return redis.error_reply('LAPSED its claims') end

local result, refusal
if reads[op] then
  result, refusal = reads[op]()
else
  layout.tidy()
  local own_lease = state.leases[call.client]
  if own_lease then own_lease.ends = now + call.lease end
  if not lapse_leases() then return redis.error_reply('UNFINISHED claims are lapsing') end
  if op == 'offer' then
    result, refusal = offer()
  else
    result, refusal = writes[op]()
    save()
  end
end
if refusal then return redis.error_reply(refusal) end
return reply(result, layout.news())
