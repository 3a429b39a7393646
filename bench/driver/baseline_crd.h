#pragma once

#include "bench/driver/cluster.h"

// The API server's work for a write grows with the schema, so the baseline has a CRD of its own: our
// ImagePrePullJob, pruned to the fields that KubeEdge's has.
namespace edgejobs::bench {

inline kube::Collection BaselineJobs() { return {"baseline.edgejobs.io/v1alpha2", "baselinejobs"}; }
inline constexpr const char* kBaselineKind = "BaselineJob";

// Returns once the API server serves it. It may be there already.
void InstallBaselineCrd(Cluster& api);

}  // namespace edgejobs::bench
