#pragma once

#include <array>

namespace edgejobs::http {

// Where the system keeps its CAs on Debian, Fedora, openSUSE, RHEL and Alpine.
inline constexpr std::array kBundles{
    "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem"};

}  // namespace edgejobs::http
