-- A wrk script that numbers its requests and counts the correct answers.
-- Arguments: text that a correct answer contains, then a body to post, if any.
-- @N@ in the body becomes the request's number.
local expected, body, worker
local sent = 0
correct = 0

function setup(thread)
  worker = thread
end

function init(args)
  expected, body = args[1], args[2]
end

function request()
  if not body then
    return wrk.format("GET")
  end
  sent = sent + 1
  return wrk.format("POST", nil, nil, (body:gsub("@N@", sent)))
end

function response(status, _, answer)
  if status == 200 and answer:find(expected, 1, true) then
    correct = correct + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"correct": %d, "answers": %d, "lost": %d, "micros": %d, "p99": %d}',
    worker:get("correct"), summary.requests,
    errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration, latency:percentile(99)))
end
