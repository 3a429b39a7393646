#include "edgecore/targets/kubeedge.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/protocol/versions.h"
#include "edgecore/config_edit/path.h"

namespace edgejobs::targets {
namespace {

constexpr std::string_view kEdgeCoreName = "edgecore";
constexpr std::string_view kVersionKey = "edgecoreVersion";
// Go records its linker flags, and KubeEdge's build sets the version with this one.
constexpr std::string_view kVersionFlag = "github.com/kubeedge/kubeedge/pkg/version.gitVersion=";
constexpr size_t kScanChunkBytes = size_t{64} << 10;
constexpr size_t kFlagBytesMax = 256;
constexpr off_t kProgramBytesMax = off_t{1} << 30;
constexpr size_t kShownFieldBytesMax = 200;

std::string EdgeCorePath(const Target& target) {
  for (const auto& [source, destination] : target.files) {
    if (BaseNameOf(source) == kEdgeCoreName) return destination;
  }
  return target.files.empty() ? "" : target.files.begin()->second;
}

Result<std::optional<std::string>> LinkedVersion(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return SystemError("read", path);
  // The chunks overlap, so that a flag that begins in one is whole in it.
  std::string chunk(kScanChunkBytes + kFlagBytesMax, '\0');
  for (off_t offset = 0; offset < kProgramBytesMax; offset += kScanChunkBytes) {
    const ssize_t count = pread(file.Get(), chunk.data(), chunk.size(), offset);
    if (count < 0) return SystemError("read", path);
    if (count == 0) break;
    const std::string_view bytes(chunk.data(), count);
    const size_t flag = bytes.find(kVersionFlag);
    if (flag >= kScanChunkBytes) continue;
    const std::string_view value = bytes.substr(flag + kVersionFlag.size());
    return FindVersion(value.substr(0, value.find_first_of(" \"'\n")));
  }
  return std::nullopt;
}

// The keys of a version, as paths whose steps are names, "[]" for any item and "*" for any name.
std::vector<std::vector<std::string_view>> KeysOf(std::string_view version) {
  const auto numbers = Split(version, '.');
  const int64_t minor = numbers.size() > 1 && numbers[0] == "v1" ? ParseInteger(numbers[1]).value_or(0) : 0;
  const bool is_listed = minor >= kEdgeCoreMinorFirst;
  const int64_t first = is_listed ? std::min(minor, kEdgeCoreMinorLast) : kEdgeCoreMinorFirst;
  const int64_t last = is_listed ? first : kEdgeCoreMinorLast;
  std::vector<std::vector<std::string_view>> keys;
  for (const EdgeCoreKeys& row : EdgeCoreKeyTable()) {
    if (row.first_minor > first || row.last_minor < last) continue;
    for (const std::string_view name : Split(row.names, ' ')) {
      auto& steps = keys.emplace_back(Split(row.parent, '.'));
      std::erase(steps, "");
      for (const std::string_view step : Split(name, '.')) steps.push_back(step);
    }
  }
  return keys;
}

bool MatchesStep(std::string_view known, const config_edit::Step& step) {
  const auto* name = std::get_if<std::string>(&step);
  return name == nullptr ? known == "[]" : known == "*" || (known == *name && known != "[]");
}

constexpr auto kEdgeCoreKeyTable = std::to_array<EdgeCoreKeys>({
    {"", "apiVersion featureGates.* kind"},
    {"", "edgecoreVersion", 21},
    {"database", "aliasName dataSource driverName"},
    {"modules.dbTest", "enable"},
    {"modules.deviceTwin", "enable"},
    {"modules.deviceTwin", "dmiSockPath", 16},
    {"modules.edgeHub",
     "enable heartbeat httpServer messageBurst messageQPS projectID rotateCertificates tlsCaFile tlsCertFile "
     "tlsPrivateKeyFile token"},
    {"modules.edgeHub.quic", "enable handshakeTimeout readDeadline server writeDeadline"},
    {"modules.edgeHub.websocket", "enable handshakeTimeout readDeadline server writeDeadline"},
    {"modules.edgeStream",
     "enable handshakeTimeout readDeadline server tlsTunnelCAFile tlsTunnelCertFile tlsTunnelPrivateKeyFile "
     "writeDeadline"},
    {"modules.edged",
     "containerRuntime masterServiceNamespace registerNode remoteImageEndpoint remoteRuntimeEndpoint", 15,
     17},
    {"modules.edged", "keepTerminatedPodVolumes", 15, 21},
    {"modules.edged",
     "customInterfaceName enable experimentalMounterPath experimentalNodeAllocatableIgnoreEvictionThreshold "
     "hostnameOverride maxContainerCount maxPerPodContainerCount minimumGCAge nodeIP nodeLabels.* "
     "podSandboxImage registerNodeNamespace registerSchedulable rootDirectory runtimeCgroups seccompDefault "
     "windowsPriorityClass windowsService"},
    {"modules.edged", "reportEvent", 19},
    {"modules.edged.registerWithTaints.[]", "effect key timeAdded value", 15, 17},
    {"modules.edged.tailoredKubeletConfig",
     "address allowedUnsafeSysctls.[] cgroupDriver cgroupRoot cgroupsPerQOS clusterDNS.[] clusterDomain "
     "configMapAndSecretChangeDetectionStrategy containerLogMaxFiles containerLogMaxSize contentType "
     "cpuCFSQuota cpuCFSQuotaPeriod cpuManagerPolicy cpuManagerPolicyOptions.* cpuManagerReconcilePeriod "
     "enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler enableDebuggingHandlers "
     "enableProfilingHandler enableSystemLogHandler enforceNodeAllocatable.[] eventBurst eventRecordQPS "
     "evictionHard.* evictionMaxPodGracePeriod evictionMinimumReclaim.* evictionPressureTransitionPeriod "
     "evictionSoft.* evictionSoftGracePeriod.* failSwapOn featureGates.* hairpinMode "
     "imageGCHighThresholdPercent imageGCLowThresholdPercent imageMinimumGCAge iptablesDropBit "
     "iptablesMasqueradeBit kernelMemcgNotification kubeReserved.* kubeReservedCgroup kubeletCgroups "
     "makeIPTablesUtilChains maxOpenFiles maxPods memoryManagerPolicy memoryThrottlingFactor "
     "nodeLeaseDurationSeconds nodeStatusMaxImages nodeStatusReportFrequency nodeStatusUpdateFrequency "
     "oomScoreAdj podCIDR podPidsLimit podsPerCore protectKernelDefaults qosReserved.* readOnlyPort "
     "registerNode registryBurst registryPullQPS reservedSystemCPUs resolvConf runtimeRequestTimeout "
     "seccompDefault serializeImagePulls showHiddenMetricsForVersion shutdownGracePeriod "
     "shutdownGracePeriodCriticalPods staticPodPath streamingConnectionIdleTimeout syncFrequency "
     "systemCgroups systemReserved.* systemReservedCgroup topologyManagerPolicy topologyManagerScope "
     "volumePluginDir volumeStatsAggPeriod"},
    {"modules.edged.tailoredKubeletConfig",
     "containerRuntimeEndpoint enableSystemLogQuery imageServiceEndpoint localStorageCapacityIsolation "
     "maxParallelImagePulls topologyManagerPolicyOptions.*",
     16},
    {"modules.edged.tailoredKubeletConfig", "fileCheckFrequency", 17},
    {"modules.edged.tailoredKubeletConfig", "imageMaximumGCAge", 18},
    {"modules.edged.tailoredKubeletConfig", "containerLogMaxWorkers containerLogMonitorInterval podLogsDir",
     20},
    {"modules.edged.tailoredKubeletConfig", "failCgroupV1", 22},
    {"modules.edged.tailoredKubeletConfig", "singleProcessOOMKill", 23},
    {"modules.edged.tailoredKubeletConfig.crashLoopBackOff", "maxContainerRestartPeriod", 23},
    {"modules.edged.tailoredKubeletConfig.logging", "flushFrequency format verbosity"},
    {"modules.edged.tailoredKubeletConfig.logging.options.json", "infoBufferSize splitStream"},
    {"modules.edged.tailoredKubeletConfig.logging.options.text", "infoBufferSize splitStream", 20},
    {"modules.edged.tailoredKubeletConfig.logging.vmodule.[]", "filePattern verbosity"},
    {"modules.edged.tailoredKubeletConfig.memorySwap", "swapBehavior"},
    {"modules.edged.tailoredKubeletConfig.registerWithTaints.[]", "effect key timeAdded value"},
    {"modules.edged.tailoredKubeletConfig.reservedMemory.[]", "limits.* numaNode"},
    {"modules.edged.tailoredKubeletConfig.shutdownGracePeriodByPodPriority.[]",
     "priority shutdownGracePeriodSeconds"},
    {"modules.eventBus",
     "enable mqttMode mqttPassword mqttPubClientID mqttQOS mqttRetain mqttServerExternal mqttServerInternal "
     "mqttSessionQueueSize mqttSubClientID mqttUsername"},
    {"modules.eventBus.eventBusTLS", "enable tlsMqttCAFile tlsMqttCertFile tlsMqttPrivateKeyFile"},
    {"modules.metaManager", "contextSendGroup contextSendModule enable remoteQueryTimeout"},
    {"modules.metaManager.metaServer",
     "apiAudiences.[] enable server serviceAccountIssuers.[] serviceAccountKeyFiles.[] tlsCaFile tlsCertFile "
     "tlsPrivateKeyFile"},
    {"modules.metaManager.metaServer", "dummyServer", 17},
    {"modules.serviceBus", "enable port server timeout"},
    {"modules.taskManager", "enable", 21},
});

}  // namespace

bool IsEdgeCore(const Target& target, const std::string& program) {
  return BaseNameOf(program) == kEdgeCoreName || program == EdgeCorePath(target);
}

Result<std::string> EdgeCoreVersion(const Target& target) {
  const std::string program = EdgeCorePath(target);
  const auto linked = LinkedVersion(program);
  if (!linked) return Forward(linked);
  if (*linked) return **linked;
  const auto text = ReadFile(target.config);
  const auto config = text ? ParseYaml(*text) : Forward(text);
  if (!config) return config.error().In(target.config);
  if (auto written = FindVersion((*config)[kVersionKey].String())) return *std::move(written);
  return Invalid("{} has no version in its build information, and {} has no {}; set targets.kubeedge.version",
                 program, target.config, kVersionKey);
}

Result<> CheckEdgeCoreKeys(std::string_view version, const StringMap& fields) {
  const auto keys = KeysOf(version);
  for (const auto& [field, value] : fields) {
    const auto path = config_edit::ParsePath(field);
    // The editor names what is wrong with it.
    if (!path) continue;
    const auto leads_to = [&](const std::vector<std::string_view>& key) {
      return path->size() <= key.size() &&
             std::equal(key.begin(), key.begin() + std::ssize(*path), path->begin(), MatchesStep);
    };
    if (field == kVersionKey) return Invalid("a job cannot set \"{}\", which EdgeCore writes itself", field);
    if (std::ranges::any_of(keys, leads_to)) continue;
    return Invalid(
        "EdgeCore{}{} has no config key \"{}\"; check its spelling and case (this agent knows the keys of "
        "v1.{} to v1.{})",
        version.empty() ? "" : " ", version, Shorten(field, kShownFieldBytesMax), kEdgeCoreMinorFirst,
        kEdgeCoreMinorLast);
  }
  return {};
}

std::span<const EdgeCoreKeys> EdgeCoreKeyTable() { return kEdgeCoreKeyTable; }

}  // namespace edgejobs::targets
