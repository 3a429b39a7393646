#pragma once

// What to do about a cluster that lacks a part of the installation.
namespace edgejobs::kube {

inline constexpr const char* kCrdAdvice =
    "install this release's Helm chart, or apply its CRDs, which the package has in "
    "/usr/share/edgejobs/crds/";
inline constexpr const char* kRbacAdvice =
    "check the credentials, and the RBAC of the Helm chart or of the package's /usr/share/edgejobs/rbac/";

}  // namespace edgejobs::kube
