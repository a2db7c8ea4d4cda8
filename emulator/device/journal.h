// Writes the lines of runtime/emulator_protocol.h. Outside `kernwright emulate` it writes nothing.
#pragma once

#include "checks/findings.h"
#include "device/dispatch.h"

namespace kw::emulator::journal {

void opened(const Chip& chip);
void began(const Dispatch& dispatch);
void ended(const Dispatch& dispatch);
void progress(const Dispatch& dispatch, double seconds, bool is_waiting);
void stands(const Dispatch& dispatch, const Note& note);
void finding(const Finding& finding);

}  // namespace kw::emulator::journal
