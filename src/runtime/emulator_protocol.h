// How the emulated GPU, inside the user's program, tells `kernwright` what happened.
//
// Each process appends lines to one journal, with one write for each, so what was written survives a crash.
// A line is a tag and its fields, separated by tabs. A SITE is the name of a code object that was saved
// beside the journal, then the offsets of an instruction and of the calls that led to it, all separated by
// spaces.
#pragma once

#include <string_view>

namespace kw::emulator_protocol {

constexpr const char* kTargetVariable = "KERNWRIGHT_EMULATED_TARGET";
constexpr const char* kFolderVariable = "KERNWRIGHT_EMULATOR_FOLDER";
// If it is above 0, only so many blocks of each launch run: the first, the last, and evenly between them.
constexpr const char* kSampleVariable = "KERNWRIGHT_EMULATED_BLOCKS";
constexpr std::string_view kJournalFile = "journal";

// A process has opened the GPU: PRODUCT.
constexpr std::string_view kOpened = "opened";
// A kernel is launched for the first time: ID NAME.
constexpr std::string_view kKernel = "kernel";
// A launch begins: ID.
constexpr std::string_view kBegan = "began";
// A launch has ended: ID INSTRUCTIONS MATRIX_INSTRUCTIONS LDS_INSTRUCTIONS IS_REPEAT.
constexpr std::string_view kEnded = "ended";
// A launch goes on: ID SECONDS BLOCKS_DONE BLOCKS INSTRUCTIONS IS_WAITING.
constexpr std::string_view kProgress = "progress";
// No block of it has ended for a while, and one is here: ID TEXT SITE.
constexpr std::string_view kStands = "stands";
// RULE MESSAGE KERNEL THREAD SITE, and then NOTE SITE any number of times.
constexpr std::string_view kFinding = "finding";

}  // namespace kw::emulator_protocol
