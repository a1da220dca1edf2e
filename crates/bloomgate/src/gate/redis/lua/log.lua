
-- The log layout. The server only puts batches in order; each client replays them into its own copy.
local stream, snapshot, draft = prefix .. 'log', prefix .. 'snapshot', prefix .. 'draft'
-- What an entry costs beyond its keys, in bytes.
local OVERHEAD = 256
-- About the most bytes in one reply.
local MOST_NEWS = 4e6
-- How long, in ms, a client that is writing a snapshot may be silent.
local DRAFT_LIFE = 30000

-- The log begins with an empty gate after the version `start`, and the stream holds those after `trimmed`.
local function new_log(start) return {start = start, trimmed = start, snapshot = start, parts = 0, bytes = 0, time = 0} end

state.log = state.log or new_log(0)
local log, restarted, appended = state.log, false, nil
local life = rules.window and rules.window + rules.resolution

local function append(entry, keys)
  entry.time, entry.after = now, log.time
  local version, head = state.version + 1, cjson.encode(entry)
  redis.call('XADD', stream, format('%d', version), 'head', head, 'keys', keys)
  state.version, log.time, log.bytes = version, now, log.bytes + #keys + OVERHEAD
  if life then
    redis.call('PEXPIRE', stream, life + GRACE)
    if log.parts > 0 then redis.call('PEXPIRE', snapshot, life + GRACE) end
  end
  return head
end

function layout.is_whole()
  if life and log.time > 0 and now > log.time + life + GRACE / 2 then
    -- All of an idle window's keys have expired, and its log may have too.
    state.log, restarted = new_log(state.version), true
    log = state.log
    return true
  end
  local length = state.version - log.trimmed
  return (length == 0 or redis.call('XLEN', stream) == length) and (log.parts == 0 or redis.call('HLEN', snapshot) == log.parts)
end

-- No entry after a gap in the log can be replayed.
function layout.can_go_on() return layout.is_whole() end

function layout.drop_lost_parts() end

function layout.tidy()
  if restarted then redis.call('UNLINK', stream); redis.call('UNLINK', snapshot); save() end
end

local function is_drafting() return log.drafter and now < log.drafted_at + DRAFT_LIFE end

function layout.offer()
  appended = append({kind = call.kind, client = call.client, sequence = call.sequence}, ARGV[4])
  if log.bytes > call.allowance and not is_drafting() then log.drafter, log.drafted_at = call.client, now end
  return state.version
end

function layout.settle(_, last)
  append({kind = 'settle', client = call.client, sequence = last}, '')
  return last
end

function layout.release(client, lease)
  append({kind = 'release', client = client, sequence = lease.last}, '')
  return true
end

-- The entries after the caller's last. Its own new one comes without the keys that it just sent.
function layout.news()
  local entries, bytes = {}, 0
  local read = call.start == log.start and call.generation == state.generation and call.read or log.start
  local last = state.version - (appended and 1 or 0)
  if call.read and read >= log.trimmed then
    while read < last and bytes < MOST_NEWS do
      for _, entry in ipairs(redis.call('XRANGE', stream, format('%d', read + 1), format('%d', last), 'COUNT', 8)) do
        entries[#entries + 1] = {entry[2][2], entry[2][4]}
        bytes = bytes + #entry[2][4] + 4 * OVERHEAD
      end
      read = min(read + 8, last)
    end
    if appended and read == last then entries[#entries + 1] = {appended, false} end
  end
  return {log.start, log.trimmed, log.snapshot, log.parts, log.drafter == call.client and 1 or 0, entries}
end

function layout.epoch() return log.start end

-- The caller's copy has the answer, once lapsed leases are in the log.
function writes.look() return 0 end

function reads.check() return 0 end

-- Nothing if another snapshot has taken its place.
function reads.part() return call.snapshot == log.snapshot and redis.call('HGET', snapshot, call.part) end

-- Only the client that was asked to may write a snapshot, and its last part publishes it.
function writes.draft()
  if log.drafter ~= call.client or call.start ~= log.start then return 0 end
  if call.part == 0 then redis.call('UNLINK', draft) end
  redis.call('HSET', draft, call.part, ARGV[4])
  redis.call('PEXPIRE', draft, min(2 * DRAFT_LIFE, (life or math.huge) + GRACE))
  log.drafted_at = now
  if call.part + 1 < call.parts then return 1 end
  log.drafter = nil
  if redis.call('HLEN', draft) ~= call.parts or call.snapshot <= log.snapshot then return 0 end
  redis.call('UNLINK', snapshot)
  redis.call('RENAME', draft, snapshot)
  if life then redis.call('PEXPIRE', snapshot, life + GRACE) else redis.call('PERSIST', snapshot) end
  -- The entries since the snapshot before stay, so that a client a little behind need not load this one.
  redis.call('XTRIM', stream, 'MINID', format('%d', log.snapshot + 1))
  log.trimmed, log.snapshot, log.parts, log.bytes = log.snapshot, call.snapshot, call.parts, 0
  return 0
end
