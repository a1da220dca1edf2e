-- Asks workers for a sign of life, or gives one. It is cheap enough to call many times a second, unlike the
-- renewal of a lease. A worker's pulse is a count, which is odd while a question waits for its answer.
local pulses, op = KEYS[1]:sub(1, -#'state' - 1) .. 'pulses', ARGV[1]
-- All counts start again after this many ms, which clears away the workers that have gone.
local LIFE = 10000

-- Returns each worker's pulse after the call.
local counts = {}
for at = 2, #ARGV do
  local count = tonumber(redis.call('HGET', pulses, ARGV[at])) or 0
  local is_asked = count % 2 == 1
  if is_asked == (op == 'answer') then
    count = count + 1
    redis.call('HSET', pulses, ARGV[at], count)
    redis.call('PEXPIRE', pulses, LIFE, 'NX')
  end
  counts[at - 1] = count
end
return counts
