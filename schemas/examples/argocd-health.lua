-- Argo CD's health check for NodePlans and all three kinds of job; see docs/tasks/gitops.md. It needs none of
-- Lua's libraries.
local status = obj.status or {}
local rollout = (obj.spec or {}).rollout or {}

local function health(verdict, message)
  return { status = verdict, message = message or status.reason }
end

-- A large job lists only some of its nodes, and groups all of them.
local function awaitsConfirmation()
  for _, nodes in ipairs((status.packedNodes or {}).states or status.nodeGroups or status.nodeStatus or {}) do
    if nodes.reasonCode == "WaitingConfirmation" or nodes.reasonCode == "WaitingLocalConfirmation" then
      return true
    end
  end
  return false
end

local isPlan = obj.kind == "NodePlan"
local begunByKubeEdge = not isPlan and status.run == nil and (status.phase or status.state) ~= nil
if begunByKubeEdge and (rollout.retry or 0) == 0 then
  local succeeded = status.phase == "Completed" or status.state == "Successful"
  return health(succeeded and "Healthy" or "Degraded", "KubeEdge began this job, and EdgeJobs leaves it as it is")
end

-- Until then, the verdict is that of an earlier spec.
if status.observedGeneration ~= obj.metadata.generation then
  return health("Progressing", "waiting for the bridge to act on this spec")
end
if isPlan then
  local verdicts = {
    Ready = "Healthy",
    Paused = "Suspended",
    Restored = "Suspended",
    Stopped = "Degraded",
    Degraded = "Degraded",
    Invalid = "Degraded",
  }
  return health(verdicts[status.phase] or "Progressing")
end
-- It does nothing until someone retries it.
if status.restored then
  return health("Suspended")
end
if status.unappliedEdit then
  return health("Degraded", status.unappliedEdit)
end
if status.phase == "Failure" then
  return health("Degraded")
end
if status.phase == "Completed" then
  return health("Healthy", status.summary.progress .. " nodes succeeded")
end

local waitsForSomeone = rollout.paused or (status.rollout or {}).pause or awaitsConfirmation()
return health(waitsForSomeone and status.summary.inProgress == 0 and "Suspended" or "Progressing")
