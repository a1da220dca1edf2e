
-- The log layout. The server only puts batches in order, and each client replays them into its own
-- copy. An entry's id in the stream is its version.
local stream_key = prefix .. 'log'
local snapshot_key = prefix .. 'snapshot'
local draft_key = prefix .. 'draft'
-- The batch of an offer, or the part of a snapshot that is being written.
local payload = ARGV[4]

-- What an entry costs beyond its keys, in bytes: in the stream, and in a reply.
local STORED_OVERHEAD = 256
local SENT_OVERHEAD = 1024
-- About the most bytes in one reply.
local MOST_NEWS = 4e6
-- The entries that are read from the stream at a time.
local READ_STRIDE = 8
-- How long, in ms, a client that is writing a snapshot may be silent.
local DRAFT_LIFE = 30000

-- A log that begins with an empty gate after the version `start`. It has:
--   trimmed          the last version whose entry is gone from the stream
--   snapshot, parts  the version of the latest snapshot, and the number of its parts
--   bytes            the size of the entries since that snapshot
--   time             the time of the last entry
local function new_log(start)
  return {start = start, trimmed = start, snapshot = start, parts = 0, bytes = 0, time = 0}
end

state.log = state.log or new_log(0)
local log = state.log
-- Whether this call has found the window idle, and begun a new log.
local has_restarted = false
-- The head of the entry that this call's offer has appended.
local own_head
-- How long, in ms, a window on the server's clock remembers a key.
local key_life = rules.window and rules.window + rules.resolution

-- Adds an entry to the log, and returns its head.
local function append(entry, keys)
  entry.time = now
  entry.after = log.time
  local head = cjson.encode(entry)
  redis.call('XADD', stream_key, format('%d', state.version + 1), 'head', head, 'keys', keys)
  state.version = state.version + 1
  log.time = now
  log.bytes = log.bytes + #keys + STORED_OVERHEAD
  if key_life then
    redis.call('PEXPIRE', stream_key, key_life + GRACE)
    if log.parts > 0 then redis.call('PEXPIRE', snapshot_key, key_life + GRACE) end
  end
  return head
end

function layout.is_whole()
  if key_life and log.time > 0 and now > log.time + key_life + GRACE / 2 then
    -- All of an idle window's keys have expired, and its log may have too.
    log = new_log(state.version)
    state.log = log
    has_restarted = true
    return true
  end
  local length = state.version - log.trimmed
  if length ~= 0 and redis.call('XLEN', stream_key) ~= length then return false end
  return log.parts == 0 or redis.call('HLEN', snapshot_key) == log.parts
end

-- No entry after a gap in the log can be replayed.
function layout.can_go_on() return layout.is_whole() end

function layout.drop_lost_parts() end

function layout.tidy()
  if has_restarted then
    redis.call('UNLINK', stream_key)
    redis.call('UNLINK', snapshot_key)
    save()
  end
end

function layout.offer()
  own_head = append({kind = call.kind, client = call.client, sequence = call.sequence}, payload)
  local is_drafting = log.drafter and now < log.drafted_at + DRAFT_LIFE
  if log.bytes > call.allowance and not is_drafting then
    log.drafter = call.client
    log.drafted_at = now
  end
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

function layout.epoch() return log.start end

-- The entries after the version `read`, or as many as fit in a reply. The caller's own new entry
-- comes without the keys that the caller has just sent.
local function entries_after(read)
  local entries = {}
  local bytes = 0
  local last = state.version
  if own_head then last = last - 1 end
  while read < last and bytes < MOST_NEWS do
    local from = format('%d', read + 1)
    local range = redis.call('XRANGE', stream_key, from, format('%d', last), 'COUNT', READ_STRIDE)
    for _, entry in ipairs(range) do
      local _, fields = unpack(entry)
      local _, head, _, keys = unpack(fields)
      entries[#entries + 1] = {head, keys}
      bytes = bytes + #keys + SENT_OVERHEAD
    end
    read = min(read + READ_STRIDE, last)
  end
  if own_head and read == last then entries[#entries + 1] = {own_head, false} end
  return entries
end

-- `News` in Rust.
function layout.news()
  local entries = {}
  if call.read then
    local follows_this_log = call.start == log.start and call.generation == state.generation
    local read = follows_this_log and call.read or log.start
    if read >= log.trimmed then entries = entries_after(read) end
  end
  local is_drafter = log.drafter == call.client and 1 or 0
  return {log.start, log.trimmed, log.snapshot, log.parts, is_drafter, entries}
end

-- The caller's copy has the answer, once the lapsed leases are in the log.
function writes.look() return 0 end

-- A part of a snapshot, or false if another snapshot has taken its place.
function reads.part()
  return call.snapshot == log.snapshot and redis.call('HGET', snapshot_key, call.part)
end

local function publish_draft()
  redis.call('UNLINK', snapshot_key)
  redis.call('RENAME', draft_key, snapshot_key)
  if key_life then
    redis.call('PEXPIRE', snapshot_key, key_life + GRACE)
  else
    redis.call('PERSIST', snapshot_key)
  end
  -- The entries since the last snapshot stay, so a client a little behind need not load this one.
  redis.call('XTRIM', stream_key, 'MINID', format('%d', log.snapshot + 1))
  log.trimmed = log.snapshot
  log.snapshot = call.snapshot
  log.parts = call.parts
  log.bytes = 0
end

-- Stores a part of a snapshot, and returns 1 if more parts are wanted. Only the client that was
-- asked for a snapshot may write one, and the last part publishes it.
function writes.draft()
  if log.drafter ~= call.client or call.start ~= log.start then return 0 end
  if call.part == 0 then redis.call('UNLINK', draft_key) end
  redis.call('HSET', draft_key, call.part, payload)
  redis.call('PEXPIRE', draft_key, min(2 * DRAFT_LIFE, (key_life or math.huge) + GRACE))
  log.drafted_at = now
  if call.part + 1 < call.parts then return 1 end
  log.drafter = nil
  if redis.call('HLEN', draft_key) == call.parts and call.snapshot > log.snapshot then
    publish_draft()
  end
  return 0
end
