#pragma once

#include <string>

namespace edgejobs::http {

// The CAs that this system trusts, in PEM, found as kubectl finds them: in $SSL_CERT_FILE or else the
// distribution's bundle, and in the directories of $SSL_CERT_DIR or else the usual ones. libcurl knows only
// the paths of the system that it was built on. Reads a few hundred small files.
std::string ReadSystemCas();

}  // namespace edgejobs::http
