-- A wrk script that numbers its requests and counts the correct answers.
-- Arguments: text that a correct answer contains, then a file with a body on each line. The bodies
-- are posted in turn, and @N@ in them becomes a number that no other request has.
local expected, worker
local bodies, sent = {}, 0
correct = 0

function setup(thread)
  worker = thread
end

function init(args)
  expected, sent = args[1], tonumber(args[3])
  for body in io.lines(args[2]) do
    table.insert(bodies, body)
  end
end

function request()
  if #bodies == 0 then
    return wrk.format("GET")
  end
  sent = sent + 1
  return wrk.format("POST", nil, nil, (bodies[sent % #bodies + 1]:gsub("@N@", sent)))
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
