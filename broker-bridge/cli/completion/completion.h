#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/flags/command_line.h"

// Shell completion. It follows from the declared settings: their Choices, or a ValueName of FILE, DIR,
// JOB, PLAN, JOB|PLAN, NODE, SELECTOR, NAMESPACE or CONTEXT.
namespace edgejobs::cli {

// If the program was started as kubectl_complete-edgejobs or with `__complete`, the words typed so far. The
// last is the one to complete, and may be empty.
std::optional<std::vector<std::string>> WordsToComplete(int argc, const char* const* argv);

// The answer as kubectl reads it: a line for each suggestion, with any description after a tab, and then a
// colon and a number that says whether to offer files.
std::string Complete(CommandLine& program, std::vector<std::string> words);

}  // namespace edgejobs::cli
