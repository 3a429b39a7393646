#pragma once

#include <cstdint>
#include <string>

#include "common/enroll/join_file.h"
#include "edgecore/doctor/findings.h"

// The checks that read the device's disks, and so may block. None leaves anything changed.
namespace edgejobs::doctor {

inline constexpr Check kJoinFile{"join-file"};
inline constexpr Check kStateFolder{"state-folder"};
inline constexpr Check kImageDisk{"image-disk"};

std::string DigestOf(const JoinFile& join);

// `digest_in_use` is that of the join file that the agent has read, or empty if there is none.
Finding CheckJoinFile(const std::string& path, const std::string& state_folder,
                      const std::string& digest_in_use);
Finding CheckCertificate(const JoinFile& join);

Finding CheckStateFolder(const std::string& folder);
// A running agent has read its journal already, and must not wait for another reader.
Finding CheckJournal(const std::string& folder, bool read_it);
Finding CheckImageDisk(const std::string& folder, int64_t threshold_percent);

}  // namespace edgejobs::doctor
