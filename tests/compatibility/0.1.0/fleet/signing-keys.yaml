# The bridge's signing keys, newest last. Whoever has one commands the fleet.
version: 1
keys:
  - "XIoNSp5ZlQcQ9I23pazgywVOUnP8JlrW8zDiOpZ1oY8="
  - "xqtgkPTFZnx8OoJkrPPMVHzU0xlEU4ttVEVWjDUrOzc="
