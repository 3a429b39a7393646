#include "common/enroll/device_keys.h"
#include "edgecore/commands/commands.h"
#include "edgecore/host/options.h"

namespace edgejobs::edgecore {

int RunRequest(const Arguments& arguments) {
  Options options;
  std::string node;
  bool new_keys = false;
  CommandLine line("edgejobs-edgecore request",
                   "Creates this device's keys in the state directory, and prints a request for `kubectl "
                   "edgejobs enroll --request`.");
  line.Add("name", "The node's name", node).Positional().Required().Check(CheckNodeName);
  line.Add("new-keys", "Replace the device's keys; a join file for the old ones stops working", new_keys);
  Declare(line, options);
  if (const auto exit_code = line.Parse(WithUsualConfig(line, arguments))) return *exit_code;

  const auto keys = DeviceKeysIn(options.agent.state_directory, new_keys);
  const auto request = keys ? FormatJoinRequest(node, *keys) : Forward(keys);
  if (!request) return PrintFailure("request", request.error());
  fmt::print("{}", *request);
  // As comments, so that the request is still good if both outputs are copied from a terminal.
  fmt::print(stderr,
             "# The keys stay in {}, and their fingerprint is {}.\n"
             "# Next: kubectl edgejobs enroll --request FILE --output {}.join\n",
             DeviceKeysPath(options.agent.state_directory), keys->node_key.Public().Fingerprint(), node);
  return 0;
}

}  // namespace edgejobs::edgecore
