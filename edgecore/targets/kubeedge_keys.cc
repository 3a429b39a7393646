#include "edgecore/targets/kubeedge_keys.h"

#include <array>

namespace edgejobs::targets {
namespace {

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

std::span<const EdgeCoreKeys> EdgeCoreKeyTable() { return kEdgeCoreKeyTable; }

}  // namespace edgejobs::targets
