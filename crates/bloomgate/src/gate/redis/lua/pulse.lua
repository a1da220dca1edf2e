-- Asks workers for a sign of life, or gives one. Unlike the renewal of a lease, this is cheap
-- enough to call many times a second. A worker's pulse is a count, which is odd while a question
-- waits for its answer.
local pulses_key = KEYS[1]:sub(1, -#'state' - 1) .. 'pulses'
local operation = ARGV[1]
local workers = {unpack(ARGV, 2)}
-- All counts start again after this many ms, which clears away the workers that have gone.
local LIFE = 10000

-- Each worker's pulse after the call.
local pulses = {}
for at, worker in ipairs(workers) do
  local pulse = tonumber(redis.call('HGET', pulses_key, worker)) or 0
  local is_asked = pulse % 2 == 1
  if (operation == 'ask' and not is_asked) or (operation == 'answer' and is_asked) then
    pulse = pulse + 1
    redis.call('HSET', pulses_key, worker, pulse)
    redis.call('PEXPIRE', pulses_key, LIFE, 'NX')
  end
  pulses[at] = pulse
end
return pulses
